"""Covariances, tests, intervals and resampling: functions of a fit."""
