# Usage: refuse.sh FILE PARAMETERS NODE
# Writes a method of one node to FILE, and prints the error that loading it must give.
cat > "$1" <<END
qir 1
module @m {
  method @forward(%self, $2) {
    %y = $3
    return %y
  }
}
END
not qcc-opt "$1" 2>&1
