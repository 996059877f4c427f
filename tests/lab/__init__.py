"""Test equipment: QEMU guests (lab.vm), their image (lab.image) and a stand-in cloud (lab.cloud)."""
