from .describe import info as info
from .errors import CrackgisError as CrackgisError
from .pipeline.surveying import process as process
from .pipeline.surveying import vectorize as vectorize
from .survey import Survey as Survey
from .survey import open_survey as open_survey
from .training.adaptation import adapt as adapt
from .training.evaluation import evaluate as evaluate
from .training.settings import TrainingSettings as TrainingSettings
from .training.trainer import train as train

__version__: str
