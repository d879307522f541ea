from croplens.cli import main

main()
