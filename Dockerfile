# The agents' image: the device install, which interprets its kernels.
FROM python:3.15-slim AS device

ENV PYTHONUNBUFFERED=1

COPY . /source
RUN pip install --no-cache-dir -c /source/constraints.txt /source/device

RUN useradd --create-home --uid 1000 ftql \
    && install -d -o ftql -g ftql /keys $(seq -f /keys/player-%g 0 31)
USER ftql
WORKDIR /home/ftql

ENTRYPOINT ["ftql"]
CMD ["agent", "--help"]


# The full image. It is the last stage, so `docker build .` builds it.
FROM python:3.15-slim AS full

ENV PYTHONUNBUFFERED=1 NUMBA_CACHE_DIR=/home/ftql/kernels

# socat relays a published port to the dashboard, which listens only on the container's loopback.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends socat \
    && rm -r /var/lib/apt/lists/*

COPY . /source
RUN pip install --no-cache-dir -c /source/constraints.txt /source

# A new volume takes its owner from the directory that it is mounted on.
RUN useradd --create-home --uid 1000 ftql \
    && install -d -o ftql -g ftql /results /keys /keys/coordinator $(seq -f /keys/player-%g 0 31)
USER ftql
WORKDIR /home/ftql

# Compile the kernels of a run, and then those that replay after a crash. The cache is specific to
# the processor model: on another, a container compiles its own as it starts.
RUN ftql run --bits 1,3 --out warm-up \
    && ftql run --rounds 10100 --out warm-up --resume \
    && rm -r warm-up

ENTRYPOINT ["ftql"]
CMD ["run"]
