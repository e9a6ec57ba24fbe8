"""This module parses whole texts, which consist of definitions and top-level blocks."""

from collections.abc import Callable

from oris.common.keywords import KEYWORDS
from oris.server.interp.syntax import tree
from oris.server.interp.syntax.cursor import T
from oris.server.interp.syntax.diagnostics import CompileError, Span
from oris.server.interp.syntax.statements import StatementParser
from oris.server.interp.vm.code import Source

# A class may define these. "[" stands for `[]`.
OPERATORS = (
    *("+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>", ">>>"),
    *("==", "!=", "<", "<=", ">", ">=", "["),
)
_STATEMENT_HINT = "statements go inside a function, or in execute { ... }"


def parse_items(source: Source) -> list[tree.Item]:
    return _parse(source, Parser.items)


def _parse(source: Source, rule: Callable[["Parser"], T]) -> T:
    parser = Parser(source)
    try:
        return rule(parser)
    except CompileError as error:
        raise parser.improve_error(error) from None


def parse_prompt(source: Source) -> tree.Expression | list[tree.Item]:
    """Parses what is typed at a prompt: an expression, a whole text, or statements to run at once.

    If it is none of these, the error is that of the attempt which got furthest.
    """
    errors = []
    rules: list[Callable[[Parser], tree.Expression | list[tree.Item]]]
    rules = [Parser.single_expression, Parser.items, Parser.bare_statements]
    for rule in rules:
        try:
            return _parse(source, rule)
        except CompileError as error:
            errors.append(error)
    raise max(errors, key=lambda error: error.span.start)


class Parser(StatementParser):
    """A parser adds the grammar rules of top-level items to those of statements and expressions."""

    def single_expression(self) -> tree.Expression:
        if self.at_word("start", "{"):
            raise self.error_here("expected an expression")
        expression = self.expression()
        self.accept(";")
        if not self.at("end"):
            raise self.error_here(f"expected the end of the text, found {self.token}")
        return expression

    def bare_statements(self) -> list[tree.Item]:
        first = self.token.span
        body = tree.Block(first, self.statements_until(), self.token.span)
        return [tree.TopBlock(first, instance=None, is_execute=True, body=body)]

    def items(self) -> list[tree.Item]:
        items: list[tree.Item] = []
        while not self.at("end"):
            if not self.accept(";"):
                items += self.item()
        return items

    def item(self) -> list[tree.Item]:
        """item := include | class | enum | top_block | removal | definitions"""
        if self.at_word("include", "string"):
            self.advance()
            file = self.advance()
            self.expect(";", "after the include")
            return [tree.Include(file.span, file.value)]
        if self.accept("class"):
            return self.class_definition()
        if self.accept("enum"):
            name = self.expect_name("the enum's name")
            values = self.comma_list(self._enum_value, self.expect("{"), "}")
            return [tree.EnumDefinition(name.span, name.value, values)]
        if self.accept("delete"):
            return [self.removal()]
        instance = self.owner() if self.at("instance") and self.peek(1).kind == "::" else None
        if self.at_word("start", "{") or self.at_word("execute", "{"):
            assert not isinstance(instance, tree.TypeName)
            keyword = self.advance()
            return [tree.TopBlock(keyword.span, instance, keyword.value == "execute", self.block())]
        if instance is not None:
            raise self.error_here(f"expected 'start' or 'execute', found {self.token}")
        return self.definitions(None)

    def _enum_value(self) -> tree.Name:
        name = self.expect_name("a name")
        if self.at("="):
            raise self.error_here("an enum's values take no numbers: they count from 0")
        return tree.Name(name.span, name.value)

    def class_definition(self) -> list[tree.Item]:
        """class := 'class' NAME (':' type (',' type)*)? '{' definitions* '}'"""
        name = self.expect_name("the class's name")
        bases: list[tree.TypeName] = []
        while self.accept("," if bases else ":"):
            bases.append(self.type_name())
        if self.at(";") and not bases:
            hint = "leave it out: the order of definitions is free"
            raise CompileError(name.span, "a class needs no declaration ahead of its body", hint)
        opening = self.expect("{", "to open the class")
        members: list[tree.Item] = []
        while not self.at("}", "end", "class"):
            if not self.accept(";"):
                members += self.definitions(tree.TypeName(name.span, name.value))
        self.expect_closing(opening, "}")
        return [tree.ClassDefinition(name.span, name.value, tuple(bases)), *members]

    def removal(self) -> tree.Removal:
        """removal := 'delete' owner? NAME ';'"""
        first = self.token.span
        owner = self.owner()
        if owner is None and self.at("instance"):
            hint = f"to delete the instance, write execute {{ delete {first.text}; }}"
            raise CompileError(first, "at top level, 'delete' removes a definition", hint)
        name = self.function_name()
        removal = tree.Removal(self.span_from(first), owner, name)
        self.expect(";")
        return removal

    def owner(self) -> tree.Owner:
        """owner := (INSTANCE | type) '::'"""
        owner: tree.Owner = None
        if self.at("instance") and self.peek(1).kind == "::":
            token = self.advance()
            owner = tree.InstanceName(token.span, *token.value)
        elif (end := self.scan_type()) > 0 and self.peek(end).kind == "::":
            owner = self.type_name()
        if owner is not None:
            self.advance()  # The '::'.
        return owner

    def definitions(self, enclosing: tree.TypeName | None) -> list[tree.Item]:
        """definitions := 'static'? variable_type owner? (function | variable,+ ';')

        `enclosing` is the class in whose body they stand, if any.
        """
        first = self.token
        static = self.accept("static")
        self._require_definition(enclosing)
        if self.at("const") and self.peek(1).kind == "static":
            raise CompileError(self.peek(1).span, "write 'static' before 'const'")
        const, type = self.variable_type()
        owner = enclosing or self.owner()
        if self.peek(1).kind == "(" or self._at_operator():
            if type is None and not const:
                hint = "write its result's type, as in: void f(int x)"
                raise CompileError(first.span, "a function cannot start with 'def'", hint)
            if type is None or const or static:
                hint = "only variables take 'def', 'const' and 'static'"
                raise CompileError(first.span, f"a function cannot start with {first}", hint)
            return [self.function(first.span, owner, type)]
        if static and not isinstance(owner, tree.TypeName):
            raise CompileError(first.span, "only a class's attribute can be static")
        variables: list[tree.Item] = []
        while not variables or self.accept(","):
            start = self.position + 2  # Any initialiser starts after the name and the '='.
            variable = self.variable(type, const)
            written = [token.span for token in self.tokens[start : self.position]]
            text = self.span_from(written[0]).text if written else ""
            spelling = " ".join(span.text for span in written)
            node = tree.VariableDefinition(variable.span, owner, variable, static, text, spelling)
            variables.append(node)
        self.expect(";", "after the declaration")
        return variables

    def _require_definition(self, enclosing: tree.TypeName | None) -> None:
        end = self.scan_type()
        follower = self.peek(end).kind if end > 0 else ""
        if self.at("def", "const") or follower in ("name", "instance", "*", "&", *KEYWORDS):
            return
        hint = _STATEMENT_HINT
        if enclosing and self.token.value in ("new", enclosing.name):
            hint = "a constructor is written: void new(...) { ... }"
        elif enclosing and self.at("~", "delete"):
            hint = "a destructor is written: void delete(void) { ... }"
        elif enclosing and self.at("enum"):
            hint = "an enum is defined at top level"
        elif follower == "(" and self._at_body():
            hint = "a function starts with its result's type, as in: void f(int x)"
        elif self.at("}"):
            hint = "this '}' closes nothing"
        raise self.error_here(f"expected a definition, found {self.token}", hint)

    def _at_body(self) -> bool:
        """Tells whether a '{' comes before the next ';'."""
        kinds = (token.kind for token in self.tokens[self.position :])
        return next(kind for kind in kinds if kind in ("{", ";", "end")) == "{"

    def _at_operator(self) -> bool:
        named = self.at("name") and self.token.value == "operator"
        return named and self.peek(1).kind not in ("(", "=", ";", ",")

    def function_name(self) -> str:
        """function_name := NAME | 'new' | 'delete' | 'operator' (OPERATOR | '[' ']')"""
        if self._at_operator():
            self.advance()
            if not self.at(*OPERATORS):
                hint = "those that can are + - * / % & | ^ << >> >>> == != < <= > >= and []"
                raise self.error_here(f"{self.token} cannot be defined", hint)
            symbol = self.advance().kind
            return "operator" + (symbol + self.expect("]").kind if symbol == "[" else symbol)
        return self.member_name()

    def function(self, first: Span, owner: tree.Owner, result: tree.TypeName) -> tree.Item:
        """function := function_name '(' ('void' | parameter,*) ')'
        (block | ('=' 'native' STRING)? ';')
        """
        name_start = self.token.span
        name = self.function_name()
        span = self.span_from(name_start)
        opening = self.expect("(")
        if self.at_word("void", ")"):
            self.advance()
        parameters = self.comma_list(self.parameter, opening, ")")
        if name == "operator-" and not parameters:
            name = "operator-()"  # Negation needs a name apart from subtraction's.
        body = native = None
        if self.at("{"):
            body = self.block()
        else:
            if self.accept("="):
                if not self.at_word("native", "string"):
                    raise self.error_here(f'expected native "name", found {self.token}')
                self.advance()
                native = tree.Literal(self.token.span, self.advance().value)
            self.expect(";", "or '{' after the parameters")
        extent = self.span_from(first)
        return tree.FunctionDefinition(span, extent, owner, name, result, parameters, body, native)

    def parameter(self) -> tree.Parameter:
        """parameter := 'const'? type NAME? ('=' expression)?"""
        const = self.accept("const")
        type = self.type_name()
        if self.source.library:
            self.accept("...")  # It only decorates `any`, the type that takes many arguments.
        if self.at(",", ")"):
            return tree.Parameter(type.span, "", type, None)
        name = self.expect_name("the parameter's name")
        if self.at("["):
            hint = f"write {type.span.text}[] {name.value}"
            raise self.error_here("an array's brackets go after the type", hint)
        default = self.expression() if self.accept("=") else None
        return tree.Parameter(name.span, name.value, type, default, const)
