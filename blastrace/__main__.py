from blastrace.cli import main

main()
