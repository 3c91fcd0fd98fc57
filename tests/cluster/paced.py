"""The command, but a simulation sleeps for $PACE seconds a step: it outlives a time limit and keeps no core busy."""

import os
import time

from hpcgcnn.cli import main
from hpcgcnn.simulation.simulation import Simulation

advance = Simulation.advance


def paced(simulation):
    first = simulation.stepper.step
    advance(simulation)
    time.sleep(float(os.environ["PACE"]) * (simulation.stepper.step - first))


Simulation.advance = paced
main()
