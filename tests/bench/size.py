"""The program in this checkout's Debian package, beside the etcd that it runs."""

import io
import os
import shutil
import subprocess
import tarfile

from lab.bench import report
from lab.vm.image import package

with tarfile.open(fileobj=io.BytesIO(subprocess.check_output(["dpkg-deb", "--fsys-tarfile", package()]))) as files:
    size = files.getmember("./usr/bin/muster").size
report("The packaged program", {"muster": [size / 1024], "etcd": [os.path.getsize(shutil.which("etcd")) / 1024]}, "KiB")
