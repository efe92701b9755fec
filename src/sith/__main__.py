from sith.cli import main

main()
