"""Starts one of our processes: `python -m retinaq.services.stack.launch NAME MODULE ARGUMENT...`."""

import gc
import importlib
import sys

from retinaq.shared.errors import OperatorError
from retinaq.shared.runtime.logs import configure_logs

if __name__ == "__main__":
    name, module_name, *arguments = sys.argv[1:]
    configure_logs(name)
    gc.disable()  # imports make next to no garbage, and looking for it takes a sixth of their time
    module = importlib.import_module(module_name)
    gc.freeze()
    gc.enable()
    try:
        module.main(*arguments)
    except OperatorError as error:
        sys.exit(str(error))
