"""The Python interface: a thin face over the trainers, in scikit-learn's conventions."""
