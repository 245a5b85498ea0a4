#!/bin/sh
# Makes demo.gif and fleet.png anew. Needs vhs, ffmpeg, and fleetwatch on the PATH or built in target/.
set -eu
cd "$(dirname "$0")/../.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# The recording shows the defaults, whatever the settings of whoever makes it.
unset NO_COLOR
XDG_CONFIG_HOME="$scratch" PATH="$PWD/target/release:$PWD/target/debug:$PATH" vhs docs/media/demo.tape

# A palette of the theme's colours, each in a few strengths over the tape's background, keeps files small and hues true.
shrink() {
    {
        echo "P3 16 16 255"
        {
            for color in d0d4e0 $(grep -o '"#[0-9a-f]*"' themes/dark.toml | tr -d '"#'); do
                for step in $(seq "$2"); do
                    for bits in 16 8 0; do
                        ink=$((0x$color >> bits & 255)) paper=$((0x16181f >> bits & 255))
                        printf '%d ' $((paper + (ink - paper) * step / $2))
                    done
                    echo
                done
            done
            yes "22 24 31"
        } | head -n 256
    } >"$scratch/palette.ppm"
    ffmpeg -loglevel error -i "docs/media/$1" -i "$scratch/palette.ppm" \
        -lavfi '[0]mpdecimate[frames];[frames][1]paletteuse=dither=none' -fps_mode vfr "$scratch/$1"
    mv "$scratch/$1" "docs/media/$1"
}
shrink demo.gif 3
shrink fleet.png 16
