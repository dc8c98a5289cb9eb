"""Mods that watch or edit a reply while it arrives."""

import json
import signal
import threading

from loopback import Handler, anthropic_events, openai_chunks
from project import bash, until
from providers import KEY, WithProvider

WATCHER = """
export function register(on) {
  on('turn.step', async function* ($, e, next) {
    const seen = [];
    for await (const chunk of next(e)) {
      await $.clock.now();
      if (seen.length === 0) await $.process.run(['touch', 'first'], {readOnly: true});
      seen.push(chunk.text ?? chunk.name ?? chunk.json ?? chunk.usage?.model ?? chunk.kind);
      yield chunk;
    }
    $.ui.log(seen.join('|'));
  });
}
"""
SHOUTER = """
export function register(on) {
  on('turn.step', async function* ($, e, next) {
    for await (const c of next(e)) yield c.kind === 'text' ? {...c, text: c.text.toUpperCase()} : c;
  });
}
"""
PYTHON_SHOUTER = """
def register(on, options):
    @on("turn.step")
    async def shout(host, e, next):
        async for chunk in next(e):
            yield {**chunk, "text": chunk["text"].upper()} if chunk["kind"] == "text" else chunk
"""
REPLACER = """
export const register = (on) =>
  on('turn.step', async ($, e, next) => ({...(await next(e)), answer: 'replaced'}));
"""
START = {"type": "message_start", "message": {"model": "mock", "usage": {"input_tokens": 1}}}
END = [{"type": "message_delta", "delta": {"stop_reason": "end_turn"}}, {"type": "message_stop"}]


def block(index, start, *deltas):
    return [
        {"type": "content_block_start", "index": index, "content_block": start},
        *({"type": "content_block_delta", "index": index, "delta": each} for each in deltas),
        {"type": "content_block_stop", "index": index},
    ]


def text(*pieces, index=0):
    deltas = [{"type": "text_delta", "text": each} for each in pieces]
    return block(index, {"type": "text", "text": ""}, *deltas)


def said(*pieces):
    return anthropic_events(START, *text(*pieces), *END)


class Streams(WithProvider):
    def mods(self, **texts):
        return [word for name in texts for word in ("--mod", self.write(f"{name}.ts", texts[name]))]

    def notices(self):
        return [each["text"] for each in self.records("notice.logged") if each["mod"] == "watcher"]

    def hold_back(self, mark, until_then):
        """The server sends a response up to `mark`, and the rest once `until_then` has returned."""

        class Holding(Handler):
            def setup(self):
                super().setup()
                write = self.wfile.write

                def in_two_parts(data):
                    head, found, tail = data.partition(mark.encode())
                    write(head)
                    if found:
                        until_then()
                        write(found + tail)

                self.wfile.write = in_two_parts

        self.server.RequestHandlerClass = Holding
        self.server.handle_error = lambda *_: None

    def test_chunks_come_before_the_reply_is_whole_and_replay(self):
        self.serve(said("one ", "two"))
        self.hold_back("two", lambda: until(lambda: self.exists("first")))
        self.assertEqual(self.ask(*self.mods(watcher=WATCHER))["result"], "one two")
        self.assertEqual(self.notices(), ["one |two|mock"])
        self.assertNotIn("watcher", [each["mod"] for each in self.records("handler.acted")])
        self.assert_replays()

    def test_a_call_comes_in_pieces_from_both_providers(self):
        pieces = ['{"command":', ' "true"}']
        deltas = [{"type": "input_json_delta", "partial_json": each} for each in pieces]
        use = block(0, {"type": "tool_use", "id": "a", "name": "Bash"}, *deltas)
        calls = [{"id": "a", "function": {"name": "Bash"}}]
        calls += [{"function": {"arguments": each}} for each in pieces]
        chunks = [{"choices": [{"delta": {"tool_calls": [{"index": 0, **c}]}}]} for c in calls]
        streams = {
            "anthropic": anthropic_events(START, *use, *END),
            "openai": openai_chunks(*chunks),
        }
        for provider, stream in streams.items():
            self.serve(stream, provider=provider)
            self.ask(*self.mods(watcher=WATCHER), session=provider)
            first = self.records("notice.logged", provider)[0]["text"]
            self.assertEqual(first.split("|")[:3], ["Bash", *pieces])
            self.assertEqual(len(self.results(provider)), 1)

    def test_an_edit_reaches_the_mods_above_the_user_and_the_log(self):
        for name, shouter in {"shout.ts": SHOUTER, "shout.py": PYTHON_SHOUTER}.items():
            self.serve(said("one ", "two"))
            flags = [*self.mods(watcher=WATCHER), "--mod", self.write(name, shouter)]
            flags += ["--model", self.model, "--output-format", "stream-json", "--session", name]
            lines = map(json.loads, self.modrail("run", "go", *flags).stdout.splitlines())
            shown = [
                each.get("text") or each["result"]
                for each in lines
                if each["type"] in ("text.delta", "result")
            ]
            self.assertEqual(shown, ["ONE ", "TWO", "ONE TWO"])
            self.assertEqual(self.records("notice.logged", name)[0]["text"], "ONE |TWO|mock")
            self.assert_replays(name)

    def test_an_edit_keeps_signed_thinking_in_its_place(self):
        signature = {"type": "signature_delta", "signature": "signed"}
        unseen = block(0, {"type": "thinking"}, signature)
        seen = block(
            1, {"type": "thinking"}, {"type": "thinking_delta", "thinking": "hm"}, signature
        )
        self.serve(anthropic_events(START, *unseen, *seen, *text("one", index=2), *END))
        self.ask(*self.mods(shouter=SHOUTER))
        [finished] = self.records("step.finished")
        blocks = [(each["text"], "opaque" in each) for each in finished["reply"]["content"]]
        self.assertEqual(blocks, [("", True), ("hm", True), ("ONE", False)])

    def test_what_a_failed_request_sent_is_void(self):
        self.serve(anthropic_events(START, *text("lost")), {"text": "kept", **bash("true")})
        self.ask(*self.mods(shouter=SHOUTER))
        self.assertEqual(self.last.body["messages"][1]["content"][0]["text"], "KEPT")
        self.assertEqual(len(self.results()), 1)
        self.assert_replays()

    def test_an_answer_that_a_mod_beneath_has_changed_counts(self):
        self.serve(said("one"))
        result = self.ask(*self.mods(shouter=SHOUTER, replacer=REPLACER))
        self.assertEqual(result["result"], "REPLACED")

    def test_a_crash_within_a_stream_leaves_nothing_of_it(self):
        self.serve(said("lost ", "never"), said("kept"))
        killed = threading.Event()
        self.addCleanup(killed.set)
        self.hold_back("never", killed.wait)
        flags = [*self.mods(watcher=WATCHER, shouter=SHOUTER), "--model", self.model]
        process = self.start("run", "go", "--session", "s", *flags)
        until(lambda: self.exists("first") and "process.run" in str(self.json("show", "s")))
        process.send_signal(signal.SIGKILL)
        process.wait()
        self.assertEqual(self.modrail("resume", "s").stdout, "KEPT\n")
        self.assertEqual(self.notices(), ["KEPT|mock"])
        self.assert_replays()

    def test_a_secret_in_pieces_is_masked_and_erased_text_is_gone(self):
        self.serve(said(KEY[:9], KEY[9:], " the quokka ", "named Zanzibar"))
        self.ask(*self.mods(shouter=SHOUTER.replace("c.text.toUpperCase()", "c.text")))
        self.assertNotIn(KEY[9:].encode(), self.stored_bytes())
        self.modrail("erase", "s", "--text", "quokka named Zanzibar")
        self.assertNotIn(b"Zanzibar", self.stored_bytes())

    def test_a_mod_that_only_delegates_records_no_pieces(self):
        self.serve(said("one"))
        body = "on('turn.step', async function* ($, e, next) { return yield* next(e); })"
        self.ask(*self.mods(plain=f"export const register = (on) => {body};"))
        self.assertNotIn(b"step.pieces", self.stored_bytes())
