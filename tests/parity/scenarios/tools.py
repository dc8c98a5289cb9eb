"""The to-do list, questions, plan mode, the web, PDFs and notebooks."""

from documents import notebook, pdf
from scenario import WATCH, Scenario, call, decides, on, read, write

QUESTIONS = [
    {
        "question": "Which?",
        "header": "Pick",
        "multiSelect": False,
        "options": [{"label": "A", "description": "a"}, {"label": "B", "description": "b"}],
    }
]
ASK = call("AskUserQuestion", questions=QUESTIONS)
FETCH = call("WebFetch", url="@MOCK@/page", prompt="What does it say?")
# Otherwise Claude Code asks its maker about each host.
OFFLINE = {"skipWebFetchPreflight": True}
TOOLS = ["WebFetch", "WebSearch", "NotebookEdit", "TaskCreate", "TaskUpdate", "TaskGet", "TaskList"]
FOR_A_PERSON = ["AskUserQuestion", "EnterPlanMode", "ExitPlanMode"]


def watched(name, replies, *fields, **more):
    return Scenario(name, replies, hooks={"PostToolUse": [WATCH]}, fields=list(fields), **more)


def todos(status):
    return call("TodoWrite", todos=[{"content": "Build", "status": status, "activeForm": "At it"}])


def edit_cell(path="n.ipynb", **more):
    return call("NotebookEdit", notebook_path=f"@PROJECT@/{path}", new_source="x = 1", **more)


SCENARIOS = [
    Scenario(
        "the tools of a run in which nobody can be asked",
        offered=[*TOOLS, *FOR_A_PERSON, "TodoWrite"],
        differs={"The to-do list": {"model was offered TodoWrite": True}},
    ),
    watched(
        "TodoWrite gives the old list and the new",
        [todos("pending"), todos("completed"), todos("in_progress")],
        "tool_response",
        settings={"env": {"CLAUDE_CODE_ENABLE_TASKS": "0"}},
        offered=["TodoWrite", "TaskCreate"],
    ),
    watched(
        "tasks are kept item by item, in plan mode too",
        [
            call("TaskCreate", subject="One", description="first", activeForm="At it"),
            call("TaskCreate", subject="Two", description="second"),
            call("TaskUpdate", taskId="2", status="in_progress", addBlockedBy=["1"], owner="me"),
            call("TaskGet", taskId="1"),
            call("TaskList"),
            call("TaskUpdate", taskId="1", status="completed"),
            call("TaskList"),
            call("TaskGet", taskId="9"),
            call("TaskUpdate", taskId="1", status="deleted"),
            call("TaskGet", taskId="2"),
        ],
        "tool_response",
        mode="plan",
    ),
    Scenario(
        "the web needs a permission, in plan mode too",
        [FETCH, call("WebSearch", query="tea")],
        mode="plan",
        settings=OFFLINE,
        differs={"`WebFetch` of a private address": {1: "refused"}},
    ),
    Scenario(
        "a denied domain",
        [FETCH],
        allow=["WebFetch"],
        deny=["WebFetch(domain:127.0.0.1)"],
        settings=OFFLINE,
    ),
    watched(
        "a search is a request of its own",
        [
            call("WebSearch", query="tea", allowed_domains=["a.test"]),
            {"text": "«found»"},
            call("WebSearch", query="tea", allowed_domains=["a.test"], blocked_domains=["b.test"]),
        ],
        "tool_response.*",
        allow=["WebSearch"],
    ),
    watched(
        "a notebook is read by its cells",
        read("@PROJECT@/n.ipynb"),
        "tool_response.type",
        "tool_response.file.cells.0",
        "tool_response.file.cells.1.*",
        "tool_response.file.cells.1.outputs.0",
        "tool_response.file.cells.1.outputs.1",
        files={"n.ipynb": notebook()},
    ),
    Scenario(
        "a notebook is edited under the rules for edits",
        [
            *read("n.ipynb", "other.ipynb"),
            edit_cell("other.ipynb", cell_id="b"),
            edit_cell("locked.ipynb", cell_id="b"),
        ],
        files={name: notebook() for name in ("n.ipynb", "other.ipynb", "locked.ipynb")},
        deny=["Edit(locked.ipynb)"],
    ),
    watched(
        "what hooks are told of an edited cell",
        [*read("../n.ipynb"), edit_cell("../n.ipynb", cell_id="b")],
        "tool_response.*",
        files={"../n.ipynb": notebook()},
        mode="bypassPermissions",
    ),
    watched(
        "a short PDF is read whole, and a long one by its pages",
        [
            *read("short.pdf", "long.pdf"),
            *[call("Read", file_path="long.pdf", pages=n) for n in ("2-3", "1-30", "x", "13")],
        ],
        "tool_response.type",
        "tool_response.firstPage",
        "tool_response.file.count",
        "tool_response.file.originalSize",
        files={"short.pdf": pdf("one"), "long.pdf": pdf(*"abcdefghijkl")},
    ),
    Scenario(
        "a hook answers a question where nobody can be asked",
        [ASK],
        hooks={
            "PreToolUse": [
                on(
                    "AskUserQuestion",
                    decides(
                        "allow",
                        updatedInput={"questions": QUESTIONS, "answers": {"Which?": "«B»"}},
                    ),
                )
            ]
        },
        differs={"Questions and plans, without a terminal": {1: "ran", "model heard «B»": True}},
    ),
    Scenario(
        "a plan that nobody approves",
        [call("ExitPlanMode", plan="Write it."), *write("a")],
        mode="plan",
        allow=["ExitPlanMode"],
        differs={"Questions and plans, without a terminal": {1: "asked"}, "`plan`": {2: "refused"}},
    ),
]
