"""A formula with several responses, as a formula for each."""

from collections.abc import Collection

from polysym.errors import FormulaError
from polysym.formula.formula import parsed, summands
from polysym.formula.source import FormulaSource


def split_responses(formula: str, header: Collection[str]) -> tuple[dict[str, str], str]:
    """Return each response's formula, by the response's label, and the side that they share.

    >>> split_responses("a + log(`b c`) ~ x", ["a", "b c", "x"])
    ({'a': 'a ~ x', 'log(Q("b c"))': 'log(`b c`) ~ x'}, '~ x')
    """
    source = FormulaSource(formula, header)
    tree = parsed(source, source.code[: source.bars[0]] if source.bars else source.code)
    if len(tree.args) < 2:
        raise FormulaError("The formula needs a response and a ~, as in 'y ~ x'.")
    right = formula[source.place(tree.token.origin.start, tree.token.origin.end).start :]
    if tree.args[0].type != "+":
        return {"": formula}, right
    found = {}
    for node in summands(tree.args[0]):
        code = source.code[node.origin.start : node.origin.end].strip()
        place = source.place(node.origin.start, node.origin.end)
        if node.args or node.type != "PYTHON_EXPR":
            raise source.unreadable(place, "Responses are joined by +; arithmetic needs I(...).")
        label = source.name(code) if code.isidentifier() else source.label(code)
        found[label] = f"{place.text.strip()} {right}"
    return found, right
