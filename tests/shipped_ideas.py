"""The shipped patches, for the tests and benchmarks that apply them."""

from spaces import PROJECT

PATCHES = sorted((PROJECT / "ideas").glob("*.patch"))
STACK = PATCHES[:-1]  # the recipe for a large card; the last patch shrinks the model for a slow one


def apply(space, patches):
    for patch in patches:
        space.git("apply", "-C1", str(patch))
    return space
