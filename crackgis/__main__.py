from crackgis.cli import main

main()
