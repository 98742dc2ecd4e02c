from convpipe.cli import main

main()
