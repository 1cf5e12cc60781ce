"""The programs and endpoints that can act as the agent. `choose.py` lists them."""
