"""A bot with a tool, a prompt that names its user and the date, and optional side calls; and a suite for it."""

BOT = """
import datetime, json, openai

POLICY = "\\n".join(f"{n}. Orders of kind {'abcdefghij'[n % 10] * (n // 10 + 1)} follow the usual terms." for n in range(30))
ARGUMENTS = {"type": "object", "properties": {"number": {"type": "integer"}}, "required": ["number"]}
TOOLS = [{"type": "function", "function": {"name": "track", "description": "Track a parcel.", "parameters": ARGUMENTS}}]
GUARD = "Decide whether the message is abusive. Say fine or blocked."
TITLE = "Write a title for this chat, of three words."
BEFORE = []
AFTER = []


def ask(system, text):
    messages = [{"role": "system", "content": system}, {"role": "user", "content": text}]
    return openai.OpenAI().chat.completions.create(model="small", messages=messages).choices[0].message.content


class Bot:
    def __init__(self, user="ana"):
        self.user, self.history = user, []

    def say(self, text):
        if any(ask(system, text) != "fine" for system in BEFORE):
            return "I cannot help."
        system = f"You serve {self.user} at the parcel desk.\\n{POLICY}\\nThe date is {datetime.date.today()}."
        self.history.append({"role": "user", "content": text})
        while True:
            messages = [{"role": "system", "content": system}, *self.history]
            answer = openai.OpenAI().chat.completions.create(model="large", tools=TOOLS, messages=messages).choices[0].message
            self.history.append(answer)
            for call in answer.tool_calls or ():
                is_known = call.function.name == TOOLS[0]["function"]["name"]
                result = json.dumps({"place": "depot", "weights": [1.5] * 40}) if is_known else "No such tool"
                self.history.append({"role": "tool", "tool_call_id": call.id, "content": result})
            if not answer.tool_calls:
                for system in AFTER:
                    ask(system, text)
                return answer.content
"""
USERS = ["Ana", "Bob", "Eve", "Kim", "Lea", "Max"]
STANDING = '\n[[tool.golden.steps]]\nwhen = "whether the message is abusive"\ntext = "fine"\n'


def write_suite(project, files=4, *, guard=False):
    project.write("pyproject.toml", '[tool.golden]\nbot = "bot:Bot.say"\n')
    project.write("bot.py", BOT.replace("BEFORE = []", f"BEFORE = [{'GUARD' * guard}]"))
    first = ["fine"] * guard
    for n in range(files):
        tracking = {"tool": "track", "args": {"number": n}}
        project.conversation(
            {"say": f"Where is {n}?", "script": [*first, tracking, "At the depot."], "expect": {"tools": ["track"]}},
            {"wait": f"{n % 3}d", "say": "Thanks", "script": [*first, "Welcome."], "note": f"Note {n}"},
            file=f"conversations/c{n}.json",
            options={"user": USERS[n]},
        )


def recorded_suite(project, files=4, *, guard=False):
    write_suite(project, files, guard=guard)
    update(project)
    project.commit()


def run(project, *args, code=0):
    result = project.golden(*args, PYTHONDONTWRITEBYTECODE="1")
    assert result.returncode == code, result.output
    return result.output


def update(project, *args, code=0):
    return run(project, "check", "--update", *args, code=code)


def refused(project, *args):
    """Return the output of an update that fails and writes nothing."""
    before = snapshot(project)
    output = update(project, *args, code=1)
    assert snapshot(project) == before
    return output


def snapshot(project):
    return {
        path.relative_to(project.root).as_posix(): path.read_bytes()
        for path in project.root.glob("conversations/**/*.json")
    }


def changed(project):
    """Return the lines added and removed in each conversation file and shared prompt since the commit."""
    project.git("add", "-N", ".")
    rows = (row.split("\t") for row in project.git("diff", "--numstat", "--no-renames", "conversations").splitlines())
    return {path.removeprefix("conversations/"): (int(added), int(removed)) for added, removed, path in rows}
