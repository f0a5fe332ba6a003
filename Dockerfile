FROM python:3.12-slim

RUN useradd --create-home --uid 1000 user
USER user
WORKDIR /home/user/app
ENV PATH=/home/user/app/.venv/bin:$PATH \
    GRADIO_SERVER_NAME=0.0.0.0 \
    GRADIO_SERVER_PORT=7860

# PyTorch's Linux wheel carries CUDA, so `docker run --gpus all` uses the GPU, and plain `docker run` the CPU.
COPY --chown=user . source
RUN python -m venv .venv && pip install --no-cache-dir ./source

# Bake in the weights of every model that the page offers, so that the container needs no network.
RUN python -m playground.model.download
ENV HF_HUB_OFFLINE=1

EXPOSE 7860
HEALTHCHECK --start-period=90s CMD ["python", "-c", "import os, urllib.request as u; u.urlopen(f'http://127.0.0.1:{os.environ[\"GRADIO_SERVER_PORT\"]}/', timeout=5)"]
CMD ["decoding-playground"]
