"""This module writes small agent models, whose few methods run thousands of times.

They are made of what the JIT and the turn loop treat specially: short flows, inlined callees that
wait, construct, delete or fail, temporary arrays, small loops and short `if` statements. All that
an agent computes goes into a checksum, which is compared between the ways of running. A model also
audits its grid by brute force, and the one prediction is that this prints nothing.
"""

import itertools
import random
import re
from typing import NamedTuple

from tests.server.interp.generator.programs import Program

PRELUDE = """
class Note : Message { int value; void new(int n) { value = n; } }
class Spy : Reflex { int seen; void after(void) { seen++; } }
class Model {
  string name; Grid grid; Object parent; int columns, rows, limit, sum; bool wraps;
  Semaphore lock = new Semaphore(2); map<int, int[]> table;
  void new(string n, int i, int j, bool w, int most) {
    name = n; columns = i; rows = j; wraps = w; limit = most; grid = new Grid(i, j, w);
  }
  void populate(bool isDue) { }
}
class Visitor {
  void main(void) { for (Model each : getInstances("Model")) each.populate(false); }
}
Visitor visitor = new Visitor;
map<string, bool> edited;

void edit(string text, bool byHost) {
  if (edited.has(text)) return;
  edited[text] = true;
  if (byHost) println("edit ", text); else parse(text);
}

int dive(int depth) { return depth <= 0 ? 1 : dive(depth - 1) * 3 + depth; }

bool isNear(int from, int to, int count, bool wraps) {
  return abs(from - to) <= 1 || wraps && abs(from - to) == count - 1;
}

bool isSound(Model model, Object[] agents) {
  Grid grid = model.grid;
  bool wraps = model.wraps;
  int i = randomInt(0, model.columns - 1), j = randomInt(0, model.rows - 1), inside, outside;
  Object[] here = grid.at("Object", i, j), near = grid.around("Object", i, j);
  for (Object each : agents) {
    if (!grid.has(each)) continue;
    int column = grid.columnOf(each), row = grid.rowOf(each);
    if (column == i && row == j) inside += here.contains(each) ? 1 : 1000;
    else if (isNear(i, column, model.columns, wraps) && isNear(j, row, model.rows, wraps))
      outside += near.contains(each) ? 1 : 1000;
  }
  return inside == here.size() && outside == near.size() && grid.isEmpty(i, j) == (inside == 0);
}

void revive(Object agent) { if (isValid(agent)) agent.restart(); }

void audit(Model model, string kind) {
  execute { if (!isSound(model, getInstances(kind))) println(model.name, " is unsound"); }
}

void tend(Model model) {
  string kind = "Agent" + model.name;
  model.populate(countInstances(kind) <= model.limit / 2);
  for (Object each : getInstances(kind)) if (random() < 0.3) start { revive(each); }
  start { audit(model, kind); }
}

void onCycleEnd(void) {
  int sum;
  for (Model each : getInstances("Model")) { sum = sum * 31 + each.sum; start { tend(each); } }
  if (getClock() % 4 == 0) println(sum);
}
"""

# In these templates `<name>` is a hole, which a rule or a method of the writer fills. `<int=>` is a
# variable that may be assigned, and `<body int>` is a block that may read `@`, a new variable.
_EXPRESSIONS = {
    "int": [
        *("<small>", "(<int> + <int>)", "(<int> * 31 - <int>)", "(<int> ^ <int> >> 3)"),
        *("(<int> % 7)", "(<bool> ? <int> : <int>)", "min(<int>, <int>)", "<int call>"),
        *("<ints>.size()", "<agents>.size()", "randomInt(0, 9)", "getClock()", "<agent>.count"),
    ],
    "float": [
        *("0.25", "(<float> * 0.5 + <float>)", "(<float> - <int> % 5)", "random()", "-(<float>)"),
        *("(<bool> ? <float> : <float>)", "<vec2>.x", "<vec2>.length()", "<float call>"),
    ],
    "vec2": ["vec2(<float>, <int> & 3)", "(<vec2> * 0.5 - <vec2>)", "<vec2 call>"],
    "bool": [
        *("<int> < <int>", "(<int> & 1) == 0", "<float> > <float>", "<agent> == <agent>"),
        *("(<bool> && <bool>)", "(<bool> || <bool>)", "isValid(<agent>)", "random() < 0.5"),
    ],
    "agent": [
        "<subject>",
        "<subject>",
        "(<bool> ? <agent> : <agent>)",
        "<agent call>",
        "<any agent>",
    ],
    "ints": [
        *("[<int>, <int>, 3]", "(new int[1 + (<int> & 15)])", "<ints>.copy()", "<ints call>"),
        "(<bool> ? <ints> : <ints>)",
    ],
    "agents": [
        *('grid$.around("Agent$", <cell>)', 'grid$.around("Agent$", <cell>, <small>)'),
        *('grid$.at("Agent$", <cell>)', 'getInstances("Agent$")', "<agents>.copy()", "<seen>"),
        *("<seen>", "<agents call>", "(<bool> ? <agents> : <agents>)"),
    ],
}
_WORDS = {
    "small": ["0", "1", "2", "3", "5"],
    "rare": ["random() < 0.03", "random() < 0.1", "(<int> + getClock()) % 11 == 0"],
    "cell": ["randomInt(0, model$.columns - 1), randomInt(0, model$.rows - 1)", "1, 0"],
    "any agent": ['getInstances("Agent$").choice()'],
    "birth": ["new Agent$(<int>)", "new Young$(<int>)"],
    "death": [
        *("if (<rare>) delete <subject>;", "if (<rare>) delete <agent>;"),
        *("if (<bool>) delete model$.parent;", "if (<rare>) delete model$.parent;"),
        "for (Agent$ @ : <agents>) if (<rare>) delete @;",
    ],
    "wait": ["yield();", "yield();", "waitCycles(2);", "sleep(50);"],
    "sum": ["<int=> += <int leaf>;", "<int=>++;", "<float=> = <float leaf> * 0.5;", "{ }"],
}
_SITUATED = ['<subject>.neighbors("Agent$", 2.5)', '<subject>.view("Agent$", 3, 4)']

# A model uses the first of these groups of statements, and a few of the others.
_STATEMENTS = {
    "plain": [
        *("<int=> = <int>;", "<float=> = <float>;", "<vec2=> = <vec2>;", "<agent=> = <agent>;"),
        *("model$.sum = model$.sum * 31 + <int>;", "<void call>;", "<int=> += <int call>;"),
        *("if (<bool>) <body>", "if (<bool>) <body> else <body>", "if (<rare>) <jump>"),
    ],
    "choices": [
        *("if (<bool>) <sum>", "if (<bool>) <sum> else <sum>", "if (<bool>) { <sum> <sum> }"),
        "for (int @ = 0; @ < 5; @++) if ((@ ^ <int leaf>) % 3 == 0) <sum> else <sum>",
        "for (Agent$ @ : <agents>) if (@.count > <int leaf>) <sum>",
        "switch (<int> & 3) { case 0: <sum> case 2: <sum> break; default: <sum> }",
    ],
    "loops": [
        "for (int @ = 0; @ < (<int leaf> & 7); @++) <loop int>",
        "{ int @ = <small>; while (@-- > 0) <loop int> }",
        "{ int @; do <loop int> while (++@ < 4 && <bool>); }",
        "for (int @ : <ints>) <loop int>",
    ],
    "arrays": [
        *("<ints=> = <ints>;", "<agents=> = <agents>;", "<ints>.shuffle();", "<ints>.sort();"),
        "{ int[] @ = <ints>; <body ints> <fold ints> }",
        "{ Agent$[] @ = <agents>; <body agents> <fold agents> }",
        "{ int[] @ = <ints>; if (@.size() < 9) @.push(<int>); else @.removeAt(0); @[0] = <int>; }",
        "for (Agent$ @ : <agents>) if (isValid(@)) <loop agent>",
        # A temporary array outlives the next from its place, its copy's source, or its routine.
        "{ int[] @; for (int i@ : [4, 5]) { int[] j@ = [i@, 2]; <fold ints> @ = j@; } }",
        "{ Agent$[] @; for (int i@ : [4, 5]) { def j@ = <seen>; <fold agents> @ = j@; } }",
        "<subject>.known = <seen>.copy();",
        "{ Agent$[] @ = <seen>; <subject>.known = @.copy(); }",
        "{ int[] @ = [<int>, 7]; start { <fold ints> } }",
        "{ Agent$[] @ = <seen>; start { <fold agents> } }",
        "{ Agent$[] @ = <agents>; if (@.size() > 0) <agent=> = @.pop(); }",
        "{ int[] @ = <ints>; model$.table[<int> & 3] = @; <ints=> = model$.table.values()[0]; }",
    ],
    "passing": [
        *("<ints=> = <ints call>;", "<agents=> = <agents call>;", "<ints call>.sort();"),
        "{ int[] @ = [<int>, 6]; def j@ = <passer ints>(@); <body ints> <fold ints> @ = j@; }",
        "<subject>.known = <passer agents>(<seen>);",
        "<subject>.marks = <passer ints>([<int>, 1]);",
        "{ int[] @ = <passer ints>([<int>, 8]); <body ints> <fold ints> }",
        "{ Agent$[] @ = <passer agents>(<seen>); <body agents> <fold agents> }",
        "{ int[] @; for (int i@ : [4, 5]) { def j@ = <passer ints>([i@]); <fold ints> @ = j@; } }",
        "{ int[] @ = [3]; for (int i@ : [4, 5]) { @ = <passer ints>(@); <fold ints> } }",
        "for (Agent$ @ : <passer agents>(<agents>)) if (isValid(@)) <loop agent>",
    ],
    "flows": [
        *("start { <sum> }", "start { <sum> <sum> <sum> }", "<flow>;", "<int=> = <flow>;"),
        "for (int @ = 0; @ < 4; @++) start { model$.sum += @; }",
        "{ int @ = <flow>; if (<rare>) killFlow(@); }",
        "{ int @ = <flow>; suspendFlow(@); if (<bool>) <wait> resumeFlow(@); }",
    ],
    "waits": [
        *("<wait>", "if (<bool>) <wait>", "if (<rare>) execute <body>"),
        "for (Agent$ @ : <agents>) { if (<rare>) <wait> if (isValid(@)) @.count++; }",
        "if (model$.lock.acquire(70)) { <body> model$.lock.release(); }",
    ],
    "lives": [
        *("<death>", "<death>", "if (<rare>) { <agent>.setCollectable(true); collect(); }"),
        'if (countInstances("Agent$") < model$.limit) <agent=> = <birth>;',
        'if (countInstances("Agent$") < model$.limit) { model$.parent = <subject>; <birth>; }',
    ],
    "moves": [
        *("grid$.put(<agent>, <cell>);", "grid$.moveToEmpty(<subject>);", "grid$.remove(<agent>);"),
        "if (grid$.has(<subject>)) <int=> = grid$.columnOf(<subject>) - grid$.rowOf(<subject>);",
        'if (grid$.moveToEmpty(<agent>)) <int=> += grid$.at("Agent$", <cell>).size();',
        "if (grid$.isEmpty(<cell>)) <sum>",
        'for (Young$ @ : grid$.around("Young$", <cell>)) <int=> += @.count;',
    ],
    "messages": [
        "new Note(<int>).sendTo(<agent>);",
        '{ Note @ = <subject>.getNextMessage("Note"); if (@ != NONE) <int=> += @.value; }',
        '{ Note @ = <subject>.waitMessage("Note", 40); if (@ != NONE) <int=> ^= @.value; }',
    ],
    "failures": [
        *("<int=> += 100 / (<int> + getClock() & 15);", 'if (<rare>) error("at " + <int>);'),
        *("<int=> += <ints>[<rare> ? 9 : 0];", "if (<rare>) <agent=> = NONE;"),
        "if (<rare>) <float=> = <float> * 1e308 * 9 - <float> * 1e308;",
        "<int=> += (int) <float>;",
    ],
    "stacks": [
        *("<int=> += dive(<rare> ? 300 : 3);", "<int=> += getCallStack().size();"),
        *(
            "if (that == <agent>) <sum>",
            'if (<rare>) println(<subject>, " ", <float>, " ", <ints>);',
        ),
    ],
    "edits": ["if (getClock() > <late>) <edit>"],
}
# These put the array that the template has declared, `#`, into the checksum.
_FOLDS = {
    "ints": "for (int @ : #) model$.sum = model$.sum * 31 + @;",
    "agents": "for (Agent$ @ : #) model$.sum = model$.sum * 31 + (isValid(@) ? @.count : 1);",
}
# These are the bodies of small methods that take an array `@` and give one, whose type is `T`.
_PASSERS = [
    *("return @;", "return @.copy();", "return <T>;", "return <fresh>;", "return <T=>;"),
    *("return <bool> ? @ : <fresh>;", "<T=> = @; return <fresh>;", "<T=> = @.copy(); return @;"),
    *("@ = <fresh>; <T=> = @; return @;", "@ = <fresh>; <T=> = @.copy(); return @;"),
    *("<fold T> return <fresh>;", "<wait> <fold T> return @;", "start { <fold T> } return <T>;"),
    *("@ = <fresh>; start { <fold T> } return @;", "@ = <fresh>; if (<rare>) <wait> return @;"),
    "if (@.size() > 0 && @.size() < 20) @.push(@[0]); return @;",
    "def j@ = <fresh>; if (<rare>) j@.pop(); if (<bool>) return j@; return @.copy();",
]
_FRESH = {"ints": "[<int>, 9]", "agents": "<seen>"}
_EDITS = [
    *['edit("<redefinition>", <flag>);'] * 4,
    'edit("class Agent$ { vec3 added = vec3(count, 1, 2); int[] more = [1]; }", <flag>);',
    'edit("class Old$ : Young$ { } execute { new Old$(1); }", <flag>);',
    """edit("execute { new Spy(getInstances(\\"Agent$\\")[0], \\"count\\"); }", <flag>);""",
]
_TYPES = {"agent": "Agent$", "agents": "Agent$[]", "ints": "int[]"}  # The rest are as named.
_ATTRIBUTES = {
    "int": "count",
    "float": "level",
    "vec2": "heading",
    "agent": "friend",
    "ints": "marks",
    "agents": "known",
}
_LOOP_ROUNDS = 6  # A loop is assumed to have so many,
_MAX_STATEMENTS = 60  # and a routine runs about so many statements at most.


class Routine(NamedTuple):
    name: str
    result: str
    parameters: list[str]
    is_method: bool
    cost: int = 0  # About how many statements a call of it runs.


class Scope(NamedTuple):
    """A scope is what the code that fills a hole may use."""

    subject: str  # This is the agent that it works for.
    callees: list[Routine]
    groups: list[str]
    variables: tuple[tuple[str, str, bool], ...] = ()  # A type, a name and whether it may be set.
    jumps: tuple[str, ...] = ()
    depth: int = 0
    rounds: int = 1  # About how often it runs in one call.

    def declaring(self, type, name, is_assignable=False):
        return self._replace(variables=(*self.variables, (type, name, is_assignable)))


class _Writer:
    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.groups = ["plain", *rng.sample([*_STATEMENTS][1:], rng.randint(1, 4))]
        self.is_situated = rng.random() < 0.3
        self.routines, self.names, self.cost = [], 0, 0

    def fill(self, template, scope):
        self.names += 1
        name = f"v{self.names}"
        return re.sub(
            r"<([a-z][\w =]*)>",
            lambda hole: self.hole(hole[1], scope, name),
            template.replace("@", name),
        )

    def hole(self, hole, scope, name):
        first, _, second = hole.partition(" ")
        if hole in _WORDS:
            return self.fill(self.rng.choice(_WORDS[hole]), scope)
        if hole in _EXPRESSIONS:
            return self.expression(hole, scope)
        if hole.endswith("=") or second == "leaf":
            return self.variable(first.rstrip("="), scope, hole.endswith("="))
        if second == "call":
            return self.call(first, scope)
        if first == "passer":
            return f"{scope.subject}.{second}{self.rng.randrange(2)}$"
        if first == "fold":
            return self.fill(_FOLDS[second].replace("#", name), scope)
        return getattr(self, first)(scope.declaring(second, name) if second else scope)

    # Expressions.

    def expression(self, type, scope):
        if type != "bool" and self.rng.random() < 0.3 + 0.2 * scope.depth:
            return self.variable(type, scope)
        templates = _EXPRESSIONS[type][: 4 if type == "bool" and scope.depth > 2 else None]
        return self.fill(self.rng.choice(templates), scope._replace(depth=scope.depth + 1))

    def variable(self, type, scope, is_assigned=False):
        names = [n for t, n, may_set in scope.variables if t == type and may_set >= is_assigned]
        if names and self.rng.random() < 0.8:
            return self.rng.choice(names[-3:])
        if type == "agent" and not is_assigned and self.rng.random() < 0.7:
            return scope.subject
        return f"{scope.subject}.{_ATTRIBUTES[type]}".removeprefix("this.")

    def call(self, type, scope):
        spare = _MAX_STATEMENTS - self.cost
        callees = [each for each in scope.callees if each.cost * scope.rounds < spare]
        callees = [each for each in callees if type in ("void", each.result)]
        if not callees:
            return "dive(1)" if type == "void" else self.variable(type, scope)
        callee = self.rng.choice(callees)
        self.cost += callee.cost * scope.rounds
        holes = ["<agent>"] * (not callee.is_method) + [f"<{x}>" for x in callee.parameters]
        call = f"{'<agent>.' * callee.is_method}{callee.name}({', '.join(holes)})"
        return self.fill(call, scope._replace(depth=scope.depth + 1))

    def subject(self, scope):
        return scope.subject

    def seen(self, scope):
        near = ['grid$.around("Agent$", <cell>)']
        return self.fill(self.rng.choice(_SITUATED if self.is_situated else near), scope)

    def flag(self, scope):
        return self.rng.choice(["true", "false"])

    def late(self, scope):
        return str(self.rng.randint(5, 25))

    # Statements.

    def statement(self, scope):
        self.cost += scope.rounds
        if scope.depth > 2 or self.cost > _MAX_STATEMENTS:
            return self.fill("<sum>", scope)
        return self.fill(self.rng.choice(_STATEMENTS[self.rng.choice(scope.groups)]), scope)

    def body(self, scope):
        inner = scope._replace(depth=scope.depth + 1)
        return f"{{ {' '.join(self.statement(inner) for _ in range(self.rng.randint(1, 2)))} }}"

    def loop(self, scope):
        jumps = (*scope.jumps, "break;", "continue;")
        return self.body(scope._replace(jumps=jumps, rounds=scope.rounds * _LOOP_ROUNDS))

    def flow(self, scope):
        return f"start {self.body(scope._replace(jumps=()))}"

    def jump(self, scope):
        return self.fill(self.rng.choice(scope.jumps or ["<sum>"]), scope)

    def edit(self, scope):
        return self.fill(self.rng.choice(_EDITS), scope)

    def redefinition(self, scope):
        if not self.routines:
            return "int unused$;"
        cost, at = self.cost, self.rng.randrange(len(self.routines))
        owner = self.rng.choice(["Agent$", "Young$", "Agent$.1", "Young$.1"])
        text = self.definition(self.routines[at], owner, self.routines[:at], without=["edits"])
        self.cost = cost
        return text.replace('"', '\\"').replace("\n", " ")

    # Definitions.

    def definition(self, routine, owner, callees, without=(), most=2):
        """Returns a routine's text. It calls only those `callees`, so that every call ends."""
        name, result, parameters, is_method, _ = routine
        if len(callees) < 2 * len(_FRESH):
            without = [*without, "passing"]  # The passers come first, and it may not call them all.
        groups = [each for each in self.groups if each not in without]
        leave = "return;" if result == "void" else f"return <{result}>;"
        scope = Scope("this" if is_method else "me", callees, groups, jumps=(leave,))
        declared, lines, self.cost = ["Agent$ me"] * (not is_method), [], 1
        for at, type in enumerate(parameters):
            declared.append(f"{_TYPES.get(type, type)} p{at}")
            scope = scope.declaring(type, f"p{at}", is_assignable=True)
        locals = ["int", *self.rng.sample([*_ATTRIBUTES], self.rng.randrange(most))]
        for at, type in enumerate(locals):
            lines.append(self.fill(f"{_TYPES.get(type, type)} x{at} = <{type}>;", scope))
            scope = scope.declaring(type, f"x{at}", is_assignable=True)
        lines += [self.statement(scope) for _ in range(self.rng.randint(most - 1, most))]
        if "lives" in without and "lives" in self.groups:
            lines.append(self.fill("<death>", scope))
        lines += ["model$.sum += x0;", self.fill(leave, scope)]
        heading = f"{_TYPES.get(result, result)} {f'{owner}::' * is_method}{name}"
        return f"{heading}({', '.join(declared)}) {{\n" + "\n".join(lines) + "\n}"

    def passer(self, type, name):
        """Returns a method that is small enough to inline, and that passes on some array."""
        body = self.rng.choice(_PASSERS).replace("<fresh>", _FRESH[type]).replace("T", type)
        template = f"{_TYPES[type]} Agent$::{name}({_TYPES[type]} @) {{ {body} }}"
        return self.fill(template, Scope("this", self.routines, self.groups, depth=1))

    def definitions(self):
        rng = self.rng
        for type, number in itertools.product(_FRESH, range(2 * ("passing" in self.groups))):
            yield self.passer(type, f"{type}{number}$")
            self.routines.append(Routine(f"{type}{number}$", type, [type], True, 2))
        for number in range(rng.randint(1, 3)):
            result, *parameters = rng.choices(["int", "int", *_ATTRIBUTES], k=rng.randint(1, 3))
            routine = Routine(f"help{number}$", result, parameters, rng.random() < 0.75)
            if routine.is_method and rng.random() < 0.2:
                yield self.definition(routine, "Young$", self.routines[:])
            yield self.definition(routine, "Agent$", self.routines[:])
            self.routines.append(routine._replace(cost=self.cost))
        yield self.definition(Routine("main", "void", [], True), "Agent$", self.routines, most=5)
        # These run in the middle of a birth, a death or a delivery, and may cause only deaths.
        for name, group in ("new", "lives"), ("delete", "lives"), ("onMessage", "messages"):
            if group in self.groups and rng.random() < 0.6:
                parameters = ["int"] * (name == "new")
                routine = Routine(name, "void", parameters, True)
                yield self.definition(routine, "Young$", [], ["lives", "messages", "edits"])


_MODEL = """class Agent$ : {base} {{
int count; float level = 0.5; vec2 heading; Agent$ friend = this; int[] marks = [1]; Agent$[] known;
void new(int n) {{ count = n; {placing} }}
}}
class Young$ : Agent$ {{ }}
class Model$ : Model {{
void populate(bool isDue) {{ if (isDue) {{ new Agent$(sum & 7); new Young$(1); }} }}
}}
Model model$; Grid grid$;
start {{
model$ = new Model$("$", {columns}, {rows}, {wraps}, {limit}); grid$ = model$.grid;
model$.populate(true);
}}
"""


def program(seed):
    writer = _Writer(seed)
    rng = writer.rng
    placings = [*["grid$.moveToEmpty(this);"] * 3, "grid$.put(this, n & 1, 0);", ""]
    model = _MODEL.format(
        base="Object2d" if writer.is_situated else "Object",
        placing=rng.choice(placings),
        columns=rng.choice([2, 3, 5, 9]),
        rows=rng.choice([1, 4, 7]),
        wraps=writer.flag(None),
        limit=rng.choice([2, 6, 12, 24]),
    )
    return Program(seed, "\n".join([model, *writer.definitions()]).replace("$", f"_{seed}"), [])
