#!/bin/sh
# debian.sh ARCHITECTURE FOLDER PACKAGE...: unpacks Debian packages of any architecture into FOLDER.
# The packages come from this machine's mirrors, but apt gets a state of its own, so this needs no root
# and leaves the machine as it is.
set -eu
architecture=$1 folder=$2
shift 2
rm -rf "$folder"
mkdir -p "$folder/.apt/lists/partial"
cd "$folder/.apt"
touch status

apt() {
    apt-get -qq -o Dir::State="$PWD" -o Dir::State::status="$PWD/status" -o Dir::Cache="$PWD" \
        -o Dir::Etc::SourceList="$PWD/sources.list" -o Dir::Etc::SourceParts=- \
        -o APT::Architecture="$architecture" -o APT::Architectures="$architecture" \
        -o APT::Sandbox::User="$(id -un)" -o Acquire::Languages=none "$@"
}

apt-get indextargets --no-release-info --format 'deb $(REPO_URI) $(RELEASE) main' 'Created-By: Packages' |
    grep -E ' bookworm(-updates|-security)? ' | sort -u > sources.list
apt update
apt download "$@"
for package in *.deb; do
    dpkg-deb --extract "$package" ..
done
cd ..
rm -r .apt
touch ready
