{{ .Values.extra }}
