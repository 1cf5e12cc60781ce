"""The programs and endpoints that can be the agent. `choose.py` lists them."""
