# The README's recording and still. record.sh runs this.
Output docs/media/demo.gif

Set FontFamily "DejaVu Sans Mono"
Set FontSize 14
Set LineHeight 1.0
Set LetterSpacing 0
Set Width 1300
Set Height 700
Set Padding 14
Set Framerate 4
Set TypingSpeed 120ms
Set Theme { "background": "#16181f", "foreground": "#d0d4e0" }

Hide
Type@1ms "COLORTERM=truecolor LC_ALL=C.UTF-8 fleetwatch --demo"
Enter
Wait+Screen@60s /stalled/
Sleep 2s
Show

# The fleet, and the cluster that a disruption budget holds back.
Sleep 3s
Down@100ms 3
Sleep 2s
Screenshot docs/media/fleet.png
Sleep 500ms
Enter
Sleep 4s

# Every pool, machine by machine.
Type "p"
Sleep 4s

# A retry of the Shoot that failed on quota: previewed, confirmed, followed up.
Type@1ms "fk"
Sleep 1500ms
Hide
Type "r"
Wait+Screen /operation/
Show
Sleep 3s
Tab
Sleep 1s
Enter
Sleep 4s
