#!/bin/sh
# musl_python.sh MACHINE MUSL SOURCE ROOT: puts musl and a Python for it into ROOT. Neither Debian nor
# conda-forge has such a Python, so it is built from SOURCE, with just the modules that NumPy and
# fatmodel import. MUSL holds Debian's musl and musl-dev for MACHINE.
set -eu
machine=$1 musl=$(realpath "$2") source=$(realpath "$3") root=$(realpath -m "$4")
mkdir -p "$root.build/Modules" "$root/python/bin" "$root/python/lib" "$root/lib"
cd "$root.build"

sed "s,/usr/,$musl/usr/,g" "$musl/usr/lib/$machine-linux-musl/musl-gcc.specs" > specs
ln -sf "$musl/lib/$machine-linux-musl/libc.so" .
cat > Modules/Setup.local <<'END'
*static*
_blake2 _blake2/blake2module.c _blake2/blake2b_impl.c _blake2/blake2s_impl.c
_contextvars _contextvarsmodule.c
_csv _csv.c
_datetime _datetimemodule.c
_md5 md5module.c
_opcode _opcode.c
_posixsubprocess _posixsubprocess.c
_random _randommodule.c
_sha1 sha1module.c
_sha256 sha256module.c
_sha3 _sha3/sha3module.c
_sha512 sha512module.c
_struct _struct.c
array arraymodule.c
binascii binascii.c
fcntl fcntlmodule.c
math mathmodule.c
select selectmodule.c
END
# The odd vendor makes this a cross build, which runs nothing that it compiles.
"$source/configure" --quiet --build=x86_64-cross-linux-gnu --host="$machine-linux-musl" \
    --prefix=/python --with-build-python=/usr/bin/python3.11 --disable-ipv6 --with-pkg-config=no \
    CC="$machine-linux-gnu-gcc -specs $PWD/specs -L$PWD" OPT="-O0 -DNDEBUG -w" \
    AR="$machine-linux-gnu-ar" READELF="$machine-linux-gnu-readelf" \
    ac_cv_file__dev_ptmx=no ac_cv_file__dev_ptc=no
# Python 3.11 takes musl for glibc when it names extensions. Alpine corrects that too.
sed -i "/^\(SOABI\|EXT_SUFFIX\)=/s/linux-gnu/linux-musl/" Makefile
make --silent python

cp python "$root/python/bin"
cp -r "$source/Lib" "$root/python/lib/python3.11"
rm -r "$root/python/lib/python3.11/test"
mkdir "$root/python/lib/python3.11/lib-dynload"
cp libc.so "$root/lib/ld-musl-$machine.so.1"
cd ..
rm -r "$root.build"
