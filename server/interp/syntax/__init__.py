"""This package is the lexer and the recursive descent parser, from text to a syntax tree."""
