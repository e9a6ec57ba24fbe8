"""This package is the type checker, which turns syntax trees into declarations and typed trees."""
