"""This module parses expressions, with C's precedence."""

from oris.server.interp.syntax import tree
from oris.server.interp.syntax.cursor import MAX_CHAIN_LENGTH, TokenCursor
from oris.server.interp.syntax.diagnostics import CompileError
from oris.server.interp.vm.code import Source

# The binary operators, from the loosest binding to the tightest.
_LEVELS = ["||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >> >>>", "+ -", "* / %"]
_PRECEDENCE = {symbol: level for level, row in enumerate(_LEVELS) for symbol in row.split()}
_ASSIGNMENTS = ("=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>=", ">>>=")
_CONSTANTS = {"true": True, "false": False, "NONE": None}
_OPERAND_STARTS = {
    *("name", "instance", "int", "float", "string", "(", "!", "~", "new", "this", "that"),
    *_CONSTANTS,
}
_MISPLACED_HINTS = {
    "{": "an array is written [1, 2]",
    "else": "its 'if' has ended: is there a ';' too many, or are braces missing?",
}


class ExpressionParser(TokenCursor):
    """An expression parser has a method for each grammar rule of expressions."""

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        # The height of the tree so far. A chain like a + b + c is deep, though a loop parses it.
        self.height = 0

    def block(self) -> tree.Block:
        raise NotImplementedError

    def expression(self) -> tree.Expression:
        """Parses an expression, and raises `height` to the height of its tree."""
        sibling, self.height = self.height, 0
        expression = self.nested(self.assignment)
        self.height = max(self.height, sibling)
        return expression

    def _grow(self) -> None:
        self.height += 1
        if self.height > MAX_CHAIN_LENGTH:
            message = f"this expression chains more than {MAX_CHAIN_LENGTH} operations"
            raise CompileError(self.previous.span, message, "split it into several statements")

    def assignment(self) -> tree.Expression:
        """assignment := binary ('?' expression ':' expression | ASSIGNMENT expression)?"""
        left = self.binary(0)
        if self.accept("?"):
            then = self.expression()
            self.expect(":", "between the two choices")
            otherwise = self.expression()
            return tree.Conditional(left.span.to(otherwise.span), left, then, otherwise)
        if self.at(*_ASSIGNMENTS):
            operator = self.advance()
            value = self.expression()
            span = left.span.to(value.span)
            return tree.Assignment(span, operator.kind[:-1], left, value, operator.span)
        return left

    def binary(self, min_level: int) -> tree.Expression:
        """binary := unary (OPERATOR binary)*, by precedence climbing"""
        left = self.unary()
        while (level := _PRECEDENCE.get(self.token.kind, -1)) >= min_level:
            operator = self.advance()
            left_height, self.height = self.height, 0
            right = self.binary(level + 1)
            self.height = max(self.height, left_height)
            self._grow()
            left = tree.Binary(left.span.to(right.span), operator.kind, left, right, operator.span)
        return left

    def unary(self) -> tree.Expression:
        """unary := ('-' | '+' | '!' | '~' | '++' | '--' | '(' type ')') unary | postfix"""
        first = self.token
        # The least int is one literal, since its magnitude alone does not fit in an int.
        if self.at("-") and self.peek(1).kind == "int" and self.peek(1).value == 1 << 63:
            self.position += 2
            return tree.Literal(self.span_from(first.span), -(1 << 63))
        if self.at("-", "+", "!", "~", "++", "--"):
            self.advance()
            operand = self.nested(self.unary)
            span = self.span_from(first.span)
            if first.kind in ("++", "--"):
                one = tree.Literal(first.span, 1)
                return tree.Assignment(span, first.kind[0], operand, one, first.span)
            return tree.Unary(span, first.kind, operand)
        if self.at("(") and self._at_cast():
            self.advance()
            type = self.type_name()
            self.expect_closing(first, ")")
            operand = self.nested(self.unary)
            return tree.Cast(self.span_from(first.span), type, operand)
        return self.postfix()

    def _at_cast(self) -> bool:
        """Tells whether the '(' that is next starts a cast, as in `(Sheep) x` but not `(n) - 1`."""
        end = self.scan_type(1)
        if end < 0 or self.peek(end).kind != ")":
            return False
        is_one_word = end == 2
        surely_a_type = not is_one_word or self.peek(1).value in ("int", "float", "bool", "string")
        return surely_a_type or self.peek(end + 1).kind in _OPERAND_STARTS

    def postfix(self) -> tree.Expression:
        """postfix := primary ('.' NAME | arguments | '[' expression ']' | '++' | '--')*"""
        first = self.token.span
        operand = self.primary()
        while self.at(".", "(", "[", "++", "--"):
            token = self.advance()
            if token.kind == ".":
                name = self.expect_name("a member's name")
                operand = tree.Access(self.span_from(first), operand, name.value, name.span)
            elif token.kind == "(":
                if not isinstance(operand, tree.Name | tree.Scoped | tree.Access):
                    raise CompileError(token.span, "only a function or a method can be called")
                arguments = self.comma_list(self.expression, token, ")")
                operand = tree.Call(self.span_from(first), operand, arguments)
            elif token.kind == "[":
                index = self.expression()
                self.expect_closing(token, "]")
                operand = tree.Index(self.span_from(first), operand, index)
            else:
                one = tree.Literal(token.span, 1)
                span, sign = self.span_from(first), token.kind[0]
                operand = tree.Assignment(span, sign, operand, one, token.span, is_postfix=True)
            self._grow()
        return operand

    def primary(self) -> tree.Expression:
        """primary := LITERAL | INSTANCE | NAME ('::' NAME)? | 'this' | 'that' | new | start
        | '(' expression ')' | '[' expression,* ']'"""
        if self.at_word("start", "{"):
            return tree.Start(self.advance().span, self.block())
        token = self.advance()
        match token.kind:
            case "int" if token.value == 1 << 63:
                raise CompileError(token.span, "this number does not fit in an int")
            case "int" | "float" | "string":
                return tree.Literal(token.span, token.value)
            case "true" | "false" | "NONE":
                return tree.Literal(token.span, _CONSTANTS[token.kind])
            case "name" if self.accept("::"):
                owner, name = tree.TypeName(token.span, token.value), self.member_name()
                return tree.Scoped(self.span_from(token.span), owner, name)
            case "name":
                return tree.Name(token.span, token.value)
            case "instance" if self.at("::"):
                hint = f"in code, write {token.span.text}.member"
                raise self.error_here("'::' follows an instance at top level only", hint)
            case "instance":
                return tree.InstanceName(token.span, *token.value)
            case "this":
                return tree.This(token.span)
            case "that":
                return tree.That(token.span)
            case "new":
                return self.new()
            case "(":
                inner = self.expression()
                self.expect_closing(token, ")")
                return inner
            case "[":
                items = self.comma_list(self.expression, token, "]")
                return tree.ArrayLiteral(self.span_from(token.span), items)
        hint = _MISPLACED_HINTS.get(token.kind, "")
        raise CompileError(token.span, f"expected an expression, found {token}", hint)

    def member_name(self) -> str:
        """member_name := NAME | 'new' | 'delete'"""
        token = self.advance() if self.at("new", "delete") else self.expect_name("a name")
        return str(token.value)

    def new(self) -> tree.Expression:
        """new := 'new' type (('[' expression ']')+ ('[' ']')* | arguments?)"""
        first = self.previous.span
        if self.scan_type() == 1:  # The type is a single name.
            name = self.advance()
            type = tree.TypeName(name.span, name.value)
        else:
            type = self.type_name()
        sizes: list[tree.Expression] = []
        dimensions = type.dimensions
        while self.at("["):
            opening = self.advance()
            # A size may not follow an empty `[]`.
            if len(sizes) == dimensions - type.dimensions and not self.at("]"):
                sizes.append(self.expression())
            self.expect_closing(opening, "]")
            dimensions += 1
        if dimensions and self.at("{"):
            raise self.error_here("an array takes no braces", "it is written [1, 2]")
        if sizes:
            whole = tree.TypeName(type.span, type.name, type.arguments, dimensions)
            return tree.NewArray(self.span_from(first), whole, tuple(sizes))
        arguments = self.comma_list(self.expression, self.advance(), ")") if self.at("(") else ()
        return tree.New(self.span_from(first), type, arguments)
