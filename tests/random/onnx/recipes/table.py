from schemas import MICROSOFT

RECIPES = {}


def recipe(standard="", microsoft=""):
    """Registers a function of a draft and an operator, for the operators named."""

    def register(function):
        for op in [*standard.split(), *(MICROSOFT + name for name in microsoft.split())]:
            RECIPES[op] = function
        return function

    return register
