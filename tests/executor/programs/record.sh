#!/bin/bash
# Runs each program on a GPU of compute capability 9.0, and stores what it prints. Usage: record.sh [FOLDER]
set -e
cd "$(dirname "$0")"
built=$(mktemp -d)
trap 'rm -r "$built"' EXIT
for source in *.cu; do
    name=${source%.cu}
    nvcc -arch=sm_90 "$source" -o "$built/$name" && timeout 20 "$built/$name" > "${1:-.}/$name.out" &
done
wait
