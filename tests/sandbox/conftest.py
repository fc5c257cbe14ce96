from support.bench import bench  # noqa: F401
