"""Connect Triton to the compile cache. Torch's compile workers are separate processes, which only this reaches."""

from triton.runtime.cache import FileCacheManager

from autoresearch.harness.compile_cache import unpack, unpack_on_demand

unpack_on_demand()  # so that a worker finds which variant of a kernel has won, and compiles only that


class UnpackingCache(FileCacheManager):  # type: ignore[misc]
    """Triton's cache of one kernel's files, which is first filled from the compile cache."""

    def __init__(self, key: str, override: bool = False, dump: bool = False) -> None:
        super().__init__(key, override, dump)
        unpack(self.cache_dir)
