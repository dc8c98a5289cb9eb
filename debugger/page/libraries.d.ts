// What the page uses of the system's libraries. debugger/CMakeLists.txt lists their packages.

declare module '*.css';

declare module 'prismjs/components/prism-core.js' {
  export interface Token {
    type: string;
    alias?: string | string[];
    content: string | Token | (string | Token)[];
  }
  const Prism: {manual: boolean; languages: Record<string, unknown>; tokenize(text: string, grammar: unknown): (string | Token)[]};
  export default Prism;
}

declare module 'markdown-it' {
  export interface Token {
    type: string;
    tag: string;
    nesting: -1 | 0 | 1;
    content: string;
    info: string;
    hidden: boolean;
    children: Token[] | null;
    attrGet(name: string): string | null;
  }
  export default class MarkdownIt {
    disable(rule: string): this;
    constructor(options: {html: boolean; breaks: boolean});
    parse(text: string, environment: object): Token[];
    normalizeLink: (address: string) => string;
    normalizeLinkText: (address: string) => string;
  }
}

declare module 'diff' {
  export interface Hunk {
    oldStart: number;
    newStart: number;
    lines: string[];
  }
  export interface Patch {
    oldFileName?: string;
    newFileName?: string;
    hunks: Hunk[];
  }
  export function structuredPatch(oldName: string, newName: string, before: string, after: string, oldHeader: string, newHeader: string, options: {context: number}): Patch;
  export function parsePatch(text: string): Patch[];
  export function diffWordsWithSpace(before: string, after: string): {value: string; added?: boolean; removed?: boolean}[];
}

declare module 'd3-scale' {
  export interface LinearScale {
    (value: number): number;
    domain(values: number[]): LinearScale;
    range(values: number[]): LinearScale;
    invert(position: number): number;
    ticks(count: number): number[];
  }
  export function scaleLinear(): LinearScale;
}
