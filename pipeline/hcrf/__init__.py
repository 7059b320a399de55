"""Label the fields of crawled rows, and the tokens inside them.

    import hcrf

    model = hcrf.train("labelled/", out="weather.hcrf").model
    model.label([["90292", "76°F", "5mph"]])

Each command of `hcrf` is a function of the same name here. A name is imported when it is first
used, so that `import hcrf` is quick and labelling never loads Ray or MLflow.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
