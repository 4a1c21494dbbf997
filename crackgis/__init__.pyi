from .change.trending import trend as trend
from .describe import info as info
from .errors import CrackgisError as CrackgisError
from .exporting.export import export as export
from .pipeline.surveying import process as process
from .pipeline.surveying import vectorize as vectorize
from .reporting.report import report as report
from .store import Survey as Survey
from .store import open_survey as open_survey
from .store.trend import Trend as Trend
from .store.trend import open_trend as open_trend
from .training.adaptation import adapt as adapt
from .training.evaluation import evaluate as evaluate
from .training.settings import TrainingSettings as TrainingSettings
from .training.trainer import train as train
from .updating.update import update as update

__version__: str
