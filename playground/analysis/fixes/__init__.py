"""A file for each fix: a function from what was seen to a whole scenario. The audit and the Trap lab try them all."""

import importlib
import pkgutil

for _found in pkgutil.iter_modules(__path__, f"{__name__}."):  # a new file here needs no other mention
    importlib.import_module(_found.name)
