from hpcgcnn.cli import main

main()
