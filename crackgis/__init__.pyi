from .errors import CrackgisError as CrackgisError

__version__: str
