"""Search over numeric constants, with no language model: the tuner, and the sweeps that an agent asks for."""
