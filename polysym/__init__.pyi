from .errors import AssumptionWarning as AssumptionWarning
from .errors import ConvergenceWarning as ConvergenceWarning
from .errors import DataError as DataError
from .errors import ExtrapolationWarning as ExtrapolationWarning
from .errors import FormulaError as FormulaError
from .errors import LimitError as LimitError
from .errors import MissingExtraError as MissingExtraError
from .errors import ModelError as ModelError
from .errors import OptionError as OptionError
from .errors import PolysymError as PolysymError
from .errors import PolysymWarning as PolysymWarning
from .errors import PrecisionWarning as PrecisionWarning

__version__: str
