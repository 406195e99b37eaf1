# exits.sh STATUS COMMAND...: succeeds if the command ends with that status and prints nothing to
# standard output. Its standard error becomes this script's standard output, for FileCheck.
expected=$1
shift
exec 3>&1
printed=$("$@" 2>&3)
found=$?
[ "$found" = "$expected" ] && [ -z "$printed" ] && exit
echo "expected status $expected and no output, found $found and '$printed'" >&2
exit 1
