"""The `crackgis` command."""

import sys
from typing import NoReturn

import click

from crackgis import __version__
from crackgis.cli import delivering, describing, learning, surveying, trending, updating
from crackgis.cli.console import JSON_LINES, allow_any_encoding, print_event
from crackgis.cli.failures import message_for
from crackgis.cli.tuning import tune_process
from crackgis.errors import Message


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, message="crackgis %(version)s")
def crackgis() -> None:
    """Measured pavement crack graphs from UAV orthomosaics."""


crackgis.add_command(surveying.process)
crackgis.add_command(surveying.vectorize)
crackgis.add_command(updating.update)
crackgis.add_command(trending.trend)
crackgis.add_command(surveying.info)
crackgis.add_command(describing.status)
crackgis.add_command(describing.choices)
crackgis.add_command(delivering.report)
crackgis.add_command(delivering.export)
crackgis.add_command(learning.train)
crackgis.add_command(learning.adapt)
crackgis.add_command(learning.evaluate)


def main() -> None:
    tune_process()
    allow_any_encoding()
    try:
        sys.exit(crackgis(standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
    except click.Abort:
        _fail(Message("Stopped.", code="stopped"), prefix="")
    except Exception as error:
        if (message := message_for(error)) is None:
            raise
        _fail(message, getattr(error, "exit_code", 1))


def _fail(message: Message, status: int = 1, prefix: str = "Error: ") -> NoReturn:
    # From the words themselves, because a usage error stops click before it has read the option.
    if JSON_LINES in sys.argv:
        print_event("error", message.as_dict())
    else:
        click.echo(prefix + message, err=True)
    sys.exit(status)
