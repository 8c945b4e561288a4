"""Times howdah beside other engines on one workload, and checks every answer."""
