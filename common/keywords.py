"""This module lists the keywords of oRis, for the lexer, completion and syntax highlighting."""

# These are reserved: no program may use one as a name.
KEYWORDS = frozenset(
    [
        *("if", "else", "while", "do", "for", "switch", "case", "default"),
        *("break", "continue", "return", "class", "enum", "new", "delete"),
        *("def", "const", "static", "this", "that", "true", "false", "NONE"),
    ]
)
# Each of these is a keyword only before the given character, and a plain name anywhere else.
CONTEXTUAL_KEYWORDS = {"start": "{", "execute": "{", "map": "<", "include": '"'}
TYPE_NAMES = frozenset(["void", "int", "bool", "float", "vec2", "vec3", "bounded", "string"])
