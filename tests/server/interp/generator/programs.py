"""This module writes whole programs, with their classes, flows and edits, and predicts their runs.

A program's first flow starts others one at a time, and waits for each to end. So a run-time error
ends only a part of it. Many programs share one world, where their flows do interleave.
"""

import random
from typing import NamedTuple

from tests.server.interp.generator.evaluator import (
    ANCESTORS,
    GRID_SIZE,
    Frame,
    Function,
    Return,
    World,
)
from tests.server.interp.generator.expressions import (
    THIS,
    Piece,
    Signature,
    Variable,
    combined,
    constant,
    reading,
    variable_place,
)
from tests.server.interp.generator.statements import (
    StatementWriter,
    repeated,
    sequence,
    shown,
    terminated,
)
from tests.server.interp.generator.values import (
    ARRAYS,
    MAPS,
    OBJECT,
    SCALARS,
    VECTORS,
    Discarded,
    source_of,
    wrap,
)

# The programs of a world share this text. The host submits what follows "edit " in a line of
# output, before the next cycle.
PRELUDE = """
class Note : Message { int value; void new(int n) { value = n; } }
class Urgent : Note { }
class Agent { int runs; bool isBusy; }
map<string, bool> edited;

void await(int flow) { while (isFlowAlive(flow)) yield(); }
void deleteAll(string kind) { for (Object each : getInstances(kind)) delete each; }

int take(Object recipient, string kind) {
  Note note = (Note) recipient.getNextMessage(kind);
  return note == NONE ? -1 : note.value;
}

void edit(string text, bool byHost) {
  if (edited.has(text)) return;
  edited[text] = true;
  if (byHost) { println("edit ", text); yield(); } else parse(text);
}

void feed(Agent agent, int[] values, int[] flow) {
  for (int value : values) { new Note(value).sendTo(agent); waitCycles(value & 1); }
  while (flow[0] == 0) yield();
  await(flow[0]);
  delete agent;
}
"""
_MAIN_RUNS = 3
_NONE = Piece("NONE", lambda _: None)


class Program(NamedTuple):
    seed: int
    text: str
    lines: list | None = None  # This and the next are predictions, which a program may lack.
    failures: list | None = None  # Each is a part of an error's message.


def _draw_writer(rng):
    types = [*SCALARS, *rng.sample([*VECTORS, *ARRAYS, *MAPS], 2)]
    features = [each for each in ("waits", "edits", "agent", "dive") if rng.random() < 0.35]
    types += [each[:-2] for each in types if each.endswith("[]")]
    if rng.random() < 0.35 or any(OBJECT in each for each in types):
        types.append(OBJECT)
        features += [each for each in ("links", "mail", "grid") if rng.random() < 0.3]
    return ProgramWriter(rng, [*dict.fromkeys(types)], features)


def program(seed):
    rng, suffix = random.Random(seed), f"_{seed}"
    while True:
        pieces, world = _draw_writer(rng).program(), World(suffix)
        try:
            for piece in pieces:
                piece.run(Frame(world, {}))
        except Discarded:
            continue
        text = "\n".join(piece.text for piece in pieces).replace("$", suffix)
        return Program(seed, text, world.lines, world.failures)


def _definition(heading, owner, name, parameters, body):
    """Returns a function's text. Running the piece defines it, for what `owner` finds."""

    def run(frame):
        key = owner(frame.world) if callable(owner) else owner
        frame.world.functions[key, name] = Function(parameters, body.run)

    return Piece(f"{heading} {body.text}", run)


def _in_flow(body):
    def run(frame):
        with frame.world.attempt():
            body.run(frame._replace(locals=dict(frame.locals)))

    return Piece(f"await(start {body.text});", run)


class ProgramWriter(StatementWriter):
    """A program writer adds the definitions. Running one of its pieces installs it."""

    def __init__(self, rng, types, features):
        super().__init__(rng, types, features)
        self.globals = []
        self.members = {kind: [] for kind in ANCESTORS}
        self.edits_left = 0

    def program(self):
        has_objects = OBJECT in self.types
        for is_method in [False, has_objects]:
            result, *parameters = self.rng.choices(self.types, k=self.rng.randint(1, 3))
            name = self.name("m" if is_method else "f") + "$"
            self.signatures.append(Signature(name, result, parameters, is_method))
        pieces, setup = self.global_variables()
        if has_objects:
            pieces += self.hierarchy()
        self.edits_left = self.rng.randint(1, 2) if "edits" in self.features else 0
        for signature in self.signatures:
            overriders = self.rng.sample("BCD", self.rng.randrange(2))
            kinds = ["A", *overriders] if signature.is_method else [None]
            pieces += [self.function(signature, kind) for kind in kinds]
        if has_objects:
            pieces += self.life_cycle()
        if "dive" in self.features:
            pieces.append(self.dive())
        if "agent" in self.features:
            declarations = "class Agent$ : Agent { }\nint[] flow$ = [0];"
            pieces += [Piece(declarations, lambda _: None), self.main()]
        return [*pieces, self.first_flow(setup)]

    def global_variables(self):
        """Returns their declarations, and the assignments of those that need a flow to be made."""
        pieces, setup = [], []
        for type in self.types:
            variable, value = Variable(self.name("g") + "$", type, "global"), self.literal(type)
            self.globals.append(variable)
            place = variable_place(variable)
            if OBJECT in type and type not in MAPS:
                setup.append(combined("{} = {};", [place, value], lambda at, x: at[1](x)))
                value = _NONE if type == OBJECT else Piece("[]", lambda _: [])
            pieces.append(combined(f"{type} {{}} = {{}};", [place, value], lambda at, x: at[1](x)))
        self.variables = self.globals[:]
        return pieces, setup

    def hierarchy(self):
        text = "class A$ { } class B$ : A$ { } class C$ : A$ { } class D$ : B$, C$ { }"
        pieces = [Piece(text, lambda _: None)]
        for kind in "AAABC":
            variable, piece = self.attribute(kind)
            self.members[kind].append(variable)
            pieces.append(piece)
        self.attributes = self.members["A"]
        if "grid" in self.features:
            wraps = self.chance(0.5)
            text = f"Grid grid$ = new Grid({GRID_SIZE}, {GRID_SIZE}, {source_of(wraps)});"
            pieces.append(Piece(text, lambda frame: setattr(frame.world, "grid_wraps", wraps)))
        if "mail" in self.features:
            text = 'void A$::onMessage(void) { println("$ ", this, "|", getNbMessages()); }'
            pieces.append(Piece(text, lambda _: None))
        return pieces

    def attribute(self, kind, of_first_instance=False):
        type = self.rng.choice([each for each in self.types if each != f"{OBJECT}[]"])
        name = self.name("a") + "$"
        value = THIS if type == OBJECT else self.literal(type)

        def run(frame):
            if of_first_instance:
                instance = frame.world.find(kind, 1)
                instance.attributes[name] = value.run(frame._replace(this=instance))
            else:
                frame.world.add_attribute(kind, name, value.run)

        text = f"{type} {kind}${'.1' * of_first_instance}::{name} = {value.text};"
        return Variable(name, type, "attribute"), Piece(text, run)

    def body_scope(self, kind, depth, extra=()):
        inherited = [each for base in ANCESTORS.get(kind, "") for each in self.members[base]]
        variables = [*self.globals, *inherited, *extra]
        return self.scope(variables=variables, kind=kind, depth=depth, result=self.result)

    def function(self, signature, kind, of_first_instance=False, extra=()):
        """Returns a function or a method. Any may call any other, until `depth` runs out."""
        with self.body_scope(kind, Piece("depth - 1", lambda f: f.locals["depth"] - 1), extra):
            self.result = signature.result
            names = [self.declare(type) for type in signature.parameters]
            last = self.leaf(self.result)

            def end_recursion(frame):
                if frame.locals["depth"] <= 0:
                    raise Return(last.run(frame))

            guard = Piece(f"if (depth <= 0) return {last.text};", end_recursion)
            statements = self.statements(self.rng.randint(1, 2), self.chance(0.4), [Return])
            statements += [shown([reading(variable_place(each))]) for each in extra]
            body = sequence([guard, *statements, self.leave(Return)])
        owner = (lambda world: world.find(kind, 1)) if of_first_instance else kind or ""
        prefix = f"{kind}${'.1' * of_first_instance}::" if kind else ""
        typed = map("{} {}".format, ["int", *signature.parameters], ["depth", *names])
        heading = f"{signature.result} {prefix}{signature.name}({', '.join(typed)})"
        return _definition(heading, owner, signature.name, ["depth", *names], body)

    def life_cycle(self):
        """Returns constructors, destructors and the class of reflex links."""
        pieces = []
        for kind, name in [("D", "new"), *((k, n) for k in "ABC" for n in ("new", "delete"))]:
            if kind == "D" or self.chance(0.25):
                with self.body_scope(kind, constant(0)):
                    if name == "new":  # A constructor runs before the globals have their objects.
                        self.variables = [x for x in self.variables if OBJECT not in x.type]
                    names = [self.declare("int")] if kind == "D" else []
                    body = sequence([self.member_statement(name)])
                heading = f"void {kind}$::{name}({''.join(f'int {each}' for each in names)})"
                pieces.append(_definition(heading, kind, name, names, body))
        if "links" in self.features:
            pieces.append(Piece("class Link$ : Reflex { }", lambda _: None))
            for name in ("before", "after"):
                with self.body_scope(None, constant(0)):
                    body = sequence([self.show() if name == "before" else self.statement(0, ())])
                pieces.append(_definition(f"void Link$::{name}()", "Link", name, [], body))
        return pieces

    def member_statement(self, method):
        if method == "delete":
            return self.rng.choice([shown([THIS]), self.statement(0, ())])
        with self.scope(attributes=[]):
            return terminated(self.assignment(self.rng.choice(SCALARS), 0))

    def dive(self):
        """Returns a function that calls itself many levels deep, and runs random code there."""
        with self.body_scope(None, constant(1)):
            statement, bottom = self.block(0, ()), self.expression("int")

        def run(frame):
            frame.world.step(frame.locals["level"] // 2)
            statement.run(frame)
            total = bottom.run(frame)
            for level in range(1, frame.locals["level"] + 1):
                total = wrap(total * 31 + level)
            raise Return(total)

        deeper = "if (level > 0) return dive$(level - 1) * 31 + level;"
        body = Piece(f"{{\n{deeper}\n{statement.text}\nreturn {bottom.text};\n}}", run)
        return _definition("int dive$(int level)", "", "dive", ["level"], body)

    def main(self):
        """Returns a `main` that handles a message in each run, and does nothing after an error."""
        with self.body_scope(None, constant(1)):
            name = self.declare("int")
            block = self.block(0, ())
        text = f"""{{
if (isBusy) return;
isBusy = true; flow$[0] = getFlow();
int {name} = waitMessage("Note").value;
{block.text}
isBusy = false;
if (++runs == {_MAIN_RUNS}) delete this;
}}"""
        return _definition("void Agent$::main()", "Agent", "main", [name], Piece(text, block.run))

    def feed(self):
        values = [self.rng.randrange(100) for _ in range(_MAIN_RUNS)]

        def run(frame):
            with frame.world.attempt():
                for value in values:
                    frame.world.call("Agent", "main", None, [value])

        return Piece(f"feed(new Agent$, {values}, flow$);", run)

    def simple_statements(self):
        return super().simple_statements() + [self.edit] * 2 * (self.edits_left > 0)

    def edit(self, depth=0, jumps=()):
        """Returns a statement that edits a function, a class or an instance, the first time."""
        self.edits_left -= 1
        signature, is_by_host = self.rng.choice(self.signatures), self.chance(0.5)
        kind = self.rng.choice("ABCD") if signature.is_method else None
        of_instance = signature.is_method and self.chance(0.5)
        with self.scope(edits_left=0):
            if kind and self.chance(0.6):
                variable, attribute = self.attribute(kind, of_instance)
                pieces = [attribute, self.function(signature, kind, of_instance, [variable])]
            elif not kind and "agent" in self.features and self.chance(0.3):
                pieces = [self.main()]
            else:
                pieces = [self.function(signature, kind, of_instance)]
        text = " ".join(piece.text for piece in pieces).replace("\n", " ")

        def run(frame):
            world = frame.world
            if text in world.edits:
                return
            world.edits.add(text)
            if is_by_host and world.is_atomic:
                raise Discarded  # The flow fails, and its edit then arrives at no fixed point.
            if not of_instance or world.find(kind, 1):  # Otherwise the text is refused.
                for piece in pieces:
                    piece.run(frame)

        return Piece(f"edit({source_of(text)}, {source_of(is_by_host)});", run)

    def scene(self, signature):
        """Returns a loop that starts the same flow several times. The flow calls that function."""
        rounds = self.rng.choice([1, 2, 4, 8])
        with self.scope(depth=constant(self.rng.randint(1, 3))):
            i = self.declare("int", is_const=True)
            body = sequence([*self.statements(2, 1), shown([self.call_of(signature, 1)])])
        heading = f"for (int {i} = 0; {i} < {rounds}; {i}++)"
        return repeated(heading, i, lambda _: range(rounds), _in_flow(body))

    def first_flow(self, setup):
        statements = [_in_flow(sequence(setup))] if setup else []
        statements += map(self.scene, self.signatures)
        if "agent" in self.features:
            statements.append(self.feed())
        if "dive" in self.features:
            levels = self.rng.choice([3, 30, 70, 150, 300])
            call = Piece(f"dive$({levels})", lambda f: f.world.call("", "dive", None, [levels]))
            statements.append(_in_flow(sequence([shown([call])])))
        statements.append(shown([reading(variable_place(each)) for each in self.globals]))
        body = sequence(statements)
        return Piece(f"void run$() {body.text}\nstart {{ run$(); }}", body.run)
