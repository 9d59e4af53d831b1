"""Reads `Records` in two rounds, where the server has none that can hold their fields.

First the rows are asked for as a list of texts. Then each field is asked of each row, which its question quotes, with
the document for context. So a value never joins a row by its position, and it can be checked against its row's text.

A text that takes several windows has a round before those, which lists its headings. The later rounds show them.
"""
