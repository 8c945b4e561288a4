"""Tests of the checks that a benchmark's verdict rests on."""
