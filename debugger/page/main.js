// The entry of the debugger's page. esbuild bundles it, with the style sheets that modules import.
//
//   router.js    Addresses: `#/PAGE?QUERY` and `#/session/ID/TAB?QUERY`. All that is chosen lives there.
//   views.js     The lists of pages and of a session's tabs. A new view is a file in views/ and a line there.
//   shell.js     Opens the view that the address names, and gives it keys and a refresh each second.
//   api.js       `get` and `post`, whose errors are in words, and `isFile` for the read-only `--html` file.
//   dom.js       `h`, which makes elements. Recorded text only ever becomes text nodes.
//   words.js     Durations, costs, counts and times.
//   base.css     The colours and the common classes. A view imports a style sheet of its own.
//   widgets/     code.js, diff.js, markdown.js, output.js (a tool's text) and list.js (long lists).
//   session/     A session's records as the page holds them, and what they add up to.
//
// A view is a function from a `ViewContext` to a `View`; shell.js describes both. To lead to a call,
// use `callAddress(sessionId, toolUseId)` from router.js.
import './base.css';
import {startShell} from './shell.js';

startShell();
