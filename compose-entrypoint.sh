#!/bin/sh
# Runs ftql, and exits with its status, or with 0 after a requested stop. ftql itself then exits
# with 130, which `restart: on-failure` would treat as a crash when the Docker daemon next starts.
trap 'kill -TERM $!; wait; exit 0' INT TERM
ftql "$@" &
wait $!
