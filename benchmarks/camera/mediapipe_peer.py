"""Run in MediaPipe's own environment: print the CPU seconds from a video to FaceMesh landmarks."""

import sys
import time

import cv2
import mediapipe

mesh = mediapipe.solutions.face_mesh.FaceMesh(refine_landmarks=True)
start = time.process_time()
video = cv2.VideoCapture(sys.argv[1])
while (frame := video.read()[1]) is not None:
    mesh.process(cv2.cvtColor(frame, cv2.COLOR_BGR2RGB))
print(time.process_time() - start)
