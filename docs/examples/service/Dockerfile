# Beside this file: model.fatm, and the runtime wheel of each architecture in wheels/.
FROM python:3.12-slim
WORKDIR /app
COPY wheels wheels
RUN pip install --no-cache-dir numpy gunicorn PyNaCl && \
    pip install --no-index --find-links wheels fatmodel-runtime
COPY scoring.py service.py model.fatm ./
USER nobody
CMD ["gunicorn", "--threads", "4", "--no-control-socket", "service:app"]
