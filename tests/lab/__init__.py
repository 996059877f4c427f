"""Test equipment: guests (lab.vm), processes (lab.local), stand-in clouds (lab.clouds) and engines (lab.engines)."""
