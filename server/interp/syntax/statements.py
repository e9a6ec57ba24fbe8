"""This module parses statements."""

from oris.common.keywords import KEYWORDS
from oris.server.interp.syntax import tree
from oris.server.interp.syntax.expressions import ExpressionParser
from oris.server.interp.syntax.lexer import Token


class StatementParser(ExpressionParser):
    """A statement parser adds the grammar rules of statements to those of expressions."""

    def block(self) -> tree.Block:
        """block := '{' statement* '}'"""
        opening = self.expect("{")
        statements = self.statements_until("}")
        return tree.Block(opening.span, statements, self.expect_closing(opening, "}").span)

    def statements_until(self, *kinds: str) -> tuple[tree.Statement, ...]:
        statements = []
        while not self.at("end", *kinds):
            statements.append(self.statement())
        return tuple(statements)

    def statement(self) -> tree.Statement:
        return self.nested(self._statement)

    def _statement(self) -> tree.Statement:
        first = self.token
        if self.at("{"):
            return self.block()
        if self.at_word("start", "{"):
            return tree.Evaluate(first.span, self.primary())
        if self.at_word("execute", "{"):
            return tree.Execute(self.advance().span, self.block())
        if self.at_word("attempt", "{") and self.source.library:
            return tree.Attempt(self.advance().span, self.block())
        if self.accept(";"):
            return tree.Block(first.span, (), first.span)
        if self.accept("if"):
            return self.if_chain(first)
        if self.accept("while"):
            return tree.Loop(first.span, (), self.condition(), (), self.statement())
        if self.accept("for"):
            return self.for_loop(first)
        if self.accept("switch"):
            return self.switch(first)
        if self.at("class", "enum", "static"):
            raise self.error_here(f"{first} cannot stand inside a function", "is a '}' missing?")
        statement = self.simple_statement(first)
        self.expect(";", "after the statement")
        return statement

    def simple_statement(self, first: Token) -> tree.Statement:
        """Parses a statement of a kind that ends with ';', without that ';'."""
        if self.accept("do"):
            body = self.statement()
            self.expect("while", "after the body of 'do'")
            return tree.Loop(first.span, (), self.condition(), (), body, tests_first=False)
        if self.accept("break"):
            return tree.Break(first.span)
        if self.accept("continue"):
            return tree.Continue(first.span)
        if self.accept("return"):
            return tree.Return(first.span, None if self.at(";") else self.expression())
        if self.accept("delete"):
            return tree.Delete(first.span, self.expression())
        if self.at_declaration():
            const, type = self.variable_type()
            variables = [self.variable(type, const)]
            while self.accept(","):
                variables.append(self.variable(type, const))
            return tree.Declare(first.span, tuple(variables))
        return self.evaluation()

    def evaluation(self) -> tree.Statement:
        expression = self.expression()
        return tree.Evaluate(expression.span, expression)

    def condition(self) -> tree.Expression:
        """condition := '(' expression ')'"""
        opening = self.expect("(", f"after {self.previous}")
        condition = self.expression()
        self.expect_closing(opening, ")")
        return condition

    def if_chain(self, first: Token) -> tree.If:
        """if := 'if' condition statement ('else' 'if' condition statement)* ('else' statement)?"""
        branches = [(self.condition(), self.statement())]
        while self.accept("else"):
            if not self.accept("if"):
                return tree.If(first.span, tuple(branches), self.statement())
            branches.append((self.condition(), self.statement()))
        return tree.If(first.span, tuple(branches), None)

    def for_loop(self, first: Token) -> tree.Statement:
        """for := 'for' '(' (variable ':' expression | setup? ';' expression? ';' steps?) ')'
        statement
        """
        opening = self.expect("(", "after 'for'")
        setup: tuple[tree.Statement, ...]
        if self.at_declaration():
            declaration = self.simple_statement(self.token)
            assert isinstance(declaration, tree.Declare)
            variable, *others = declaration.variables
            if not others and variable.initialiser is None and self.accept(":"):
                items = self.expression()
                self.expect_closing(opening, ")")
                return tree.ForEach(first.span, variable, items, self.statement())
            setup = (declaration,)
        else:
            setup = self._evaluations(";")
        self.expect(";", "after the first part of 'for'")
        condition = None if self.at(";") else self.expression()
        self.expect(";", "after the condition")
        steps = self._evaluations(")")
        self.expect_closing(opening, ")")
        return tree.Loop(first.span, setup, condition, steps, self.statement())

    def _evaluations(self, end: str) -> tuple[tree.Statement, ...]:
        evaluations = [] if self.at(end) else [self.evaluation()]
        while self.accept(","):
            evaluations.append(self.evaluation())
        return tuple(evaluations)

    def switch(self, first: Token) -> tree.Switch:
        """switch := 'switch' condition '{' (('case' expression | 'default') ':' statement*)* '}'"""
        subject = self.condition()
        opening = self.expect("{")
        cases = []
        while not self.at("}", "end"):
            keyword = self.token
            if not self.accept("default"):
                self.expect("case")
            label = self.expression() if keyword.kind == "case" else None
            self.expect(":", "after the label")
            statements = self.statements_until("case", "default", "}")
            cases.append(tree.Case(keyword.span, label, statements))
        self.expect_closing(opening, "}")
        return tree.Switch(first.span, subject, tuple(cases))

    def at_declaration(self) -> bool:
        end = self.scan_type()
        if end < 0:
            return self.at("def", "const")
        # `int class = 1;` and `Dog *d = ...` count too, to get the error that says what is wrong.
        follower = self.peek(end).kind
        misnamed = follower in KEYWORDS and self.peek(end + 1).kind in ("=", ";")
        pointer = follower in ("*", "&") and self.peek(end + 2).kind in ("=", ":")
        return follower == "name" or misnamed or pointer

    def variable_type(self) -> tuple[bool, tree.TypeName | None]:
        """variable_type := 'const'? ('def' | type), where 'const' alone infers as 'def' does"""
        const = self.accept("const")
        if self.accept("def") or (const and self.peek(1).kind == "="):
            return const, None
        return const, self.type_name()

    def variable(self, type: tree.TypeName | None, const: bool) -> tree.Declarator:
        """variable := NAME ('=' expression)?"""
        name = self.expect_name("a name")
        if self.at("[") and type is not None:
            hint = f"write {type.span.text}[] {name.value} = new {type.span.text}[size];"
            raise self.error_here("an array's brackets go after the type", hint)
        if self.at("("):
            hint = "a function is defined at top level or in a class, and an instance made by 'new'"
            raise self.error_here("expected '=' or ';' after the name, found '('", hint)
        initialiser = self.expression() if self.accept("=") else None
        return tree.Declarator(name.span, name.value, type, initialiser, const)
