"""Notices when a source's rows differ from those of an earlier night.

`sample` samples the labelled rows, `properties` lists what is measured of each value, and
`description` counts those properties. `detectors` holds the tests that compare two descriptions.
"""
