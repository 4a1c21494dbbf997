"""The `crackgis` command."""

import sys

import click

from crackgis import __version__
from crackgis.cli import delivering, learning, surveying, trending, updating
from crackgis.cli.tuning import tune_process
from crackgis.errors import CrackgisError


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, message="crackgis %(version)s")
def crackgis() -> None:
    """Measured pavement crack graphs from UAV orthomosaics."""


crackgis.add_command(surveying.process)
crackgis.add_command(surveying.vectorize)
crackgis.add_command(updating.update)
crackgis.add_command(trending.trend)
crackgis.add_command(surveying.info)
crackgis.add_command(delivering.report)
crackgis.add_command(delivering.export)
crackgis.add_command(learning.train)
crackgis.add_command(learning.adapt)
crackgis.add_command(learning.evaluate)


def main() -> None:
    tune_process()
    try:
        sys.exit(crackgis(standalone_mode=False))
    except CrackgisError as error:
        sys.exit(f"Error: {error}")
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
    except click.UsageError as error:
        click.echo(f"Error: {error.format_message()} See --help.", err=True)
        sys.exit(error.exit_code)
    except click.Abort:
        sys.exit("Stopped.")
