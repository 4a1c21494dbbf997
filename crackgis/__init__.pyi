from .change import Trend as Trend
from .change import open_trend as open_trend
from .change.trending import trend as trend
from .condition.revision.updating import update as update
from .describe import info as info
from .errors import CrackgisError as CrackgisError
from .exporting.delivery import export as export
from .pipeline.surveying import process as process
from .pipeline.surveying import vectorize as vectorize
from .reporting.document import report as report
from .survey import Survey as Survey
from .survey import open_survey as open_survey
from .training.adaptation import adapt as adapt
from .training.evaluation import evaluate as evaluate
from .training.settings import TrainingSettings as TrainingSettings
from .training.trainer import train as train

__version__: str
